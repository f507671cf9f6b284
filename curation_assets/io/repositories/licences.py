"""The SPDX name of a LICENSE file's text.

A licence is known by the sentences that grant or restrict, never by a mention of its name. What is not recognised is
UNKNOWN, which no list of allowed licences holds by accident.
"""

import re
from collections.abc import Mapping

from curation_assets.io.repositories.languages import DATA, is_code, programming_language

UNKNOWN = "NOASSERTION"
MAX_LICENCE_BYTES = 2**18

_FILE = re.compile(
    r"(?:[\w.]+-)?(?:un)?licen[cs]e(?:[-_.][\w.-]*)?|copying(?:[-_.]\w+)*|copyright(?:\.txt|\.md)?", re.IGNORECASE
)
_HEADER = re.compile(r"SPDX-License-Identifier:[ \t]*([\w(][\w.+() -]*[\w+)])")
_BSD = "redistribution and use in source and binary forms with or without modification are permitted provided that"
_BSD += r" .{0,300}?retain the .{0,500}?reproduce the .{0,250}?provided with the distribution "
_ENDORSE = r"(?:\d |c )?(?:neither |the names? |none of ).{0,400}?(?:prior written|written prior) permission "
_AS_IS = r"(?:this|the) software is provided"
_MIT = "permission is hereby granted free of charge to any person obtaining a copy .{0,150}?without restriction"
_MIT += " .{0,250}?furnished to do so "
_ISC = (
    "permission to use copy modify and (?:or )?distribute this software for any purpose with or without fee is hereby"
)
_CREATIVE = "creative commons (?:legal code )?attribution"
_SIGNS = {
    "MIT": f"{_MIT}subject to the following conditions the above copyright .{{0,200}}?of the software {_AS_IS}",
    "MIT-0": _MIT + _AS_IS,
    "BSD-2-Clause": _BSD + _AS_IS,
    "BSD-3-Clause": _BSD + _ENDORSE + _AS_IS,
    "BSD-4-Clause": _BSD + r"(?:\d )?all advertising materials",
    "ISC": f"{_ISC} granted provided that the above copyright notice and this permission notice appear in all copies",
    "0BSD": f"{_ISC} granted {_AS_IS}",
    "Apache-2.0": "apache license version 2 0 january 2004|licensed under the apache license version 2 0 the license",
    "Unlicense": "this is free and unencumbered software released into the public domain",
    "Zlib": "permission is granted to anyone to use this software for any purpose including commercial applications"
    " and to alter it and redistribute it freely subject to the following restrictions",
    "BSL-1.0": "boost software license version 1 0 august 17th 2003",
    "WTFPL": r"do what the \w+ you want to public license",
    "PSF-2.0": "python software foundation license version 2 1 this license agreement",
    "Artistic-2.0": "the artistic license 2 0 copyright",
    "MPL-2.0": "mozilla public license version 2 0 1 definitions|subject to the terms of the mozilla public license v",
    "MPL-1.1": "mozilla public license version 1 1 1 definitions",
    "EPL-1.0": "eclipse public license v 1 0 the accompanying program",
    "EPL-2.0": "eclipse public license v 2 0 the accompanying program",
    "EUPL-1.2": "european union public licence v 1 2 eupl",
    "GPL-2.0": "gnu general public license version 2 june 1991",
    "GPL-3.0": "gnu general public license version 3 29 june 2007",
    "LGPL-2.0": "gnu library general public license version 2 june 1991",
    "LGPL-2.1": "gnu lesser general public license version 2 1 february 1999",
    "LGPL-3.0": "gnu lesser general public license version 3 29 june 2007",
    "AGPL-3.0": "gnu affero general public license version 3 19 november 2007",
    "CC0-1.0": "cc0 1 0 universal .{0,900}?statement of purpose",
    "CC-BY-4.0": f"{_CREATIVE} 4 0 international public license",
    "CC-BY-SA-4.0": f"{_CREATIVE} sharealike 4 0 international public license",
    "CC-BY-NC-4.0": f"{_CREATIVE} noncommercial 4 0 international public license",
    "CC-BY-NC-SA-4.0": f"{_CREATIVE} noncommercial sharealike 4 0 international public license",
    "BUSL-1.1": "business source license 1 1",
    "SSPL-1.0": "server side public license version 1",
    "Elastic-2.0": "elastic license 2 0",
}
# The notice that a file may hold in place of one of GNU's licences.
_GNU_NOTICE = re.compile(
    r"under the terms of the gnu (lesser |library |affero )?general public license (?:as published by the free software"
    r" foundation )?(?:either )?version (\d)(?: (1))?"
)
# Terms that are added to a well-known licence, and make it another.
_RIDERS = re.compile(
    r"commons clause|good not evil|nuclear facility|military facility|no express or implied licenses to any party s"
    r"|(?:for|only|solely) non ?commercial (?:use|purposes)|commercial use is (?:prohibited|not)|enterprise licen[cs]e"
    r"|(?:with|subject to) the following additional (?:conditions|restrictions|terms)|modified version of the apache"
    r"|functional source license|fair core license|polyform|accompanied by information on how to obtain complete source"
)


def is_licence_file(name: str) -> bool:
    return _FILE.fullmatch(name) is not None and not is_code(name) and programming_language(name) not in DATA


def licence_of(files: Mapping[str, bytes]) -> str | None:
    """The SPDX expression for one folder's licence files, by their names. All apply, unless they offer a choice."""
    found = {name: _licences_in(content.decode(errors="replace")) for name, content in files.items()}
    # Beside a licence, a COPYRIGHT file may only name the holders, and a short LICENSE only point to the others.
    notes = [name for name in files if found[name] == {UNKNOWN} and _is_note(name, files)]
    licences = {licence for name, its in found.items() if name not in notes for licence in its}
    if not licences:
        return UNKNOWN if files else None
    # The LGPL is published as additions to the GPL.
    if "LGPL-3.0" in licences:
        licences.discard("GPL-3.0")
    is_choice = any(re.search(rb"(?i)\beither\b|at your option", files[name]) for name in notes) or (
        licences == {"Apache-2.0", "MIT"} and all(re.search("(?i)mit|apache", name) for name in files.keys() - notes)
    )
    return (" OR " if is_choice else " AND ").join(sorted(licences))


def _is_note(name: str, files: Mapping[str, bytes]) -> bool:
    others = (other.encode() for other in files if other != name and len(other) > len("LICENSE"))
    return name.lower().startswith("copyright") or (
        len(files[name]) < 600 and any(other in files[name] for other in others)
    )


def stated_licence(text: str) -> str | None:
    """What a source file says of itself, near its top."""
    header = _HEADER.search(text, 0, 2000)
    return header[1].removesuffix(" --") if header else None


def _licences_in(text: str) -> set[str]:
    words = " ".join(re.findall("[a-z0-9]+", text[:MAX_LICENCE_BYTES].lower()))
    found = {licence for licence, sign in _SIGNS.items() if re.search(sign, words)}
    if not any("GPL" in licence for licence in found):
        for kind, major, minor in _GNU_NOTICE.findall(words):
            found.add(f"{kind[:1].upper()}GPL-{major}.{minor or 0}")
    if found and _RIDERS.search(words) and not any(licence.startswith("CC-") for licence in found):
        found.add(UNKNOWN)
    return found or {UNKNOWN}
