"""A file's programming language, from its name. The languages are spelled as GitHub spells them."""

from curation_assets.io.formats import extension_of

PROSE = ("Markdown", "reStructuredText", "AsciiDoc", "Org", "Text", "TeX", "Roff", "RMarkdown", "Jupyter Notebook")
"""In these a line is often a whole paragraph."""
DATA = ("JSON", "CSV", "TSV", "XML", "YAML", "TOML", "INI")

_EXTENSIONS = """
Ada: adb ads; Agda: agda; AsciiDoc: adoc asciidoc; Assembly: asm s nasm; Astro: astro; Awk: awk; Batchfile: bat cmd;
BibTeX: bib; C: c h; C#: cs csx; C++: cc cpp cxx c++ hh hpp hxx h++ ipp tpp inl ino; Clojure: clj cljs cljc;
CMake: cmake; COBOL: cob cbl; CoffeeScript: coffee; Common Lisp: lisp lsp asd; Crystal: cr; CSS: css; CSV: csv;
Cuda: cu cuh; Cython: pyx pxd pxi; D: d; Dart: dart; Diff: diff patch; Dockerfile: dockerfile; Elixir: ex exs; Elm: elm;
Emacs Lisp: el; Erlang: erl hrl; F#: fs fsi fsx; Fortran: f for f77 f90 f95 f03 f08; GDScript: gd; GLSL: glsl vert frag;
Go: go; GraphQL: graphql gql; Groovy: groovy gradle; Haskell: hs lhs; Haxe: hx; HCL: tf tfvars hcl; HLSL: hlsl;
HTML: html htm xhtml; Idris: idr; INI: ini cfg properties; Isabelle: thy; Java: java; JavaScript: js mjs cjs jsx;
JSON: json jsonl ndjson json5 jsonc; Julia: jl; Jupyter Notebook: ipynb; Kotlin: kt kts; Lean: lean; Less: less;
LLVM: ll; Lua: lua; Makefile: mk mak; Markdown: md markdown mdx; Nim: nim; Nix: nix; Objective-C++: mm; OCaml: ml mli;
Org: org; Pascal: pas dpr; Perl: pl pm; PHP: php phtml; PowerShell: ps1 psm1; Protocol Buffer: proto; PureScript: purs;
Python: py pyi pyw; R: r; Racket: rkt; reStructuredText: rst; RMarkdown: rmd qmd; Roff: man roff; Ruby: rb rake gemspec;
Rust: rs; SAS: sas; Scala: scala sbt; Scheme: scm ss; SCSS: scss sass; Shell: sh bash zsh ksh fish; Solidity: sol;
SQL: sql; Standard ML: sml; Starlark: bzl bazel; Stata: do ado; Svelte: svelte; Swift: swift; SystemVerilog: sv svh;
Tcl: tcl; TeX: tex sty; Text: txt text; Thrift: thrift; TOML: toml; TSV: tsv; TypeScript: ts tsx mts cts; Verilog: v;
VHDL: vhd vhdl; Vim Script: vim; Visual Basic: vb vbs bas; Vue: vue; XML: xml xsd xsl xslt plist csproj; YAML: yml yaml;
Zig: zig; Objective-C or MATLAB: m
"""
_NAMES = """
Makefile: makefile gnumakefile; Dockerfile: dockerfile containerfile; CMake: cmakelists.txt; Ruby: gemfile rakefile;
Groovy: jenkinsfile; Starlark: build workspace; Text: readme license licence copying notice authors changelog news
"""


def _table(entries: str) -> dict[str, str]:
    pairs = (entry.partition(":") for entry in entries.split(";"))
    return {key: language.strip() for language, _, keys in pairs for key in keys.split()}


_BY_EXTENSION, _BY_NAME = _table(_EXTENSIONS), _table(_NAMES)


def programming_language(path: str) -> str | None:
    return _BY_NAME.get(path.rpartition("/")[2].lower()) or _BY_EXTENSION.get(extension_of(path))


def is_code(path: str) -> bool:
    return programming_language(path) not in (None, *PROSE, *DATA)
