"""`blocks` says what a reader sees. The model's choice is replaced by "keep everything", but for the last tests."""

import random

import numpy as np
import pytest

from curation_assets.io.extractors import Page, extract_pages
from curation_assets.recipe.extract import Extract
from curation_assets.stages.extract.blocks.model import Model

PROSE = "The gauge records the height of the water once a minute, and sends its readings to the office every hour."


def extracted(html, content_type="text/html; charset=utf-8"):
    return extract_pages([Page(html.encode() if isinstance(html, str) else html, content_type)], Extract())[0].text


@pytest.fixture
def written(monkeypatch):
    monkeypatch.setattr(Model, "chances", lambda self, measures: np.ones(len(measures.size)))
    return extracted


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (
            "2<sup>n+1</sup>, 2<sup><i>n</i></sup>−1, 10<sup>0.5</sup>, 8<sup>1/3</sup>",
            "2^{n+1}, 2^n−1, 10^{0.5}, 8^{1/3}",
        ),
        ("10<sup><small>6</small></sup> and 10<sup class=exp>−3</sup>", "10^6 and 10^−3"),
        ("2<sup>2<sup>n</sup></sup> <i>e</i><sup><i>x</i></sup> (a+b)<sup>2</sup>", "2^{2^n} e^x (a+b)^2"),
        ("1011<sub>2</sub>, log<sub>2</sub>8, H<sub>2</sub>O, x<sub>i</sub>y", "1011_2, log_{2}8, H_2O, x_{i}y"),
        ('10<span style="vertical-align: super">3</span> 5<span class=superscript>2</span>', "10^3 5^2"),
        ("dated by <sup>14</sup>C", "dated by ^{14}C"),
        ("the 5<sup>th</sup>, le 2<sup>e</sup>, Acme<sup>®</sup>, $19<sup>99</sup>", "the 5th, le 2e, Acme®, $19.99"),
        (
            "in 1990<sup><a href=#n>2</a></sup>, of 42<a href=#n><sup>3</sup></a>.<sup>4</sup>",
            "in 1990[2], of 42[3].[4]",
        ),
        ("in 1990<a class=footnote-anchor href=#n>2</a> and 7<sup>[3]</sup>", "in 1990[2] and 7[3]"),
        ("3<sup>1</sup>⁄<sub>2</sub> or <sup>a+b</sup>/<sub>2</sub>", "3 1/2 or (a+b)/2"),
        ("3<span class=sr-only>+</span><span class=num>1</span>⁄<span class=den>2</span>", "3 1/2"),
        ("<del>40</del><ins>25</ins> on <s>Monday </s>Tuesday", "~~40~~ 25 on ~~Monday~~ Tuesday"),
        ('is <strike><s>not</s></strike> <b style="text-decoration:line-through">so</b>.', "is ~~not~~ ~~so~~."),
        ("<del><p>Old.</p></del><p>New.", "New."),
    ],
)
def test_raised_lowered_and_struck_text(written, html, text):
    assert written(html) == text


@pytest.mark.parametrize("tag", ["span", "p", "div"])
@pytest.mark.parametrize(
    "style",
    [
        *(
            "DISPLAY: NONE",
            "color: red; display:none !important",
            "visibility:hidden",
            "font-size:0",
            "font-size: 0.0em",
        ),
        *("clip: rect(0px, 0px, 0px, 0px); position: absolute", "position:absolute; left:-9999px", "opacity:0"),
        *("height:0; overflow:hidden", "text-indent:-999em", "color:#fff; background-color:#FFF"),
    ],
)
def test_text_that_a_style_hides_is_left_out(written, tag, style):
    assert written(f'<div>{PROSE}</div><{tag} style="{style}">Cheap pills</{tag}>') == PROSE


@pytest.mark.parametrize(
    "attributes",
    [
        *(
            'style="font-size:0.9em"',
            'style="height:0"',
            'style="margin-left:-15px"',
            'style="display:none;display:block"',
        ),
        *('style="opacity:0;transform:translateY(9px)"', 'style="backface-visibility:hidden"', "aria-hidden=true"),
        *('class="accordion-body" style="display:none"', "role=tabpanel hidden", 'hidden="until-found"'),
    ],
)
def test_text_that_shows_or_opens_on_a_click_stays(written, attributes):
    assert written(f"<p>{PROSE}</p><div {attributes}>It does.</div>") == f"{PROSE}\n\nIt does."


def test_a_page_that_is_hidden_until_its_scripts_have_run_stays(written):
    assert written(f'<p>Loading</p><div style="visibility:hidden">{PROSE}</div>') == f"Loading\n\n{PROSE}"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<ol type=A><li>a<li>b</ol>", "A. a\nB. b"),
        ("<ol type=i start=8><li>a<li>b</ol>", "viii. a\nix. b"),
        ('<ol type=1 start=26 style="list-style-type: lower-alpha"><li>a<li>b</ol>', "z. a\naa. b"),
        ("<ol reversed><li>a<li>b<li>c</ol>", "3. a\n2. b\n1. c"),
        ("<ol><li value=12>a<li>b<li value=17>c</ol>", "12. a\n13. b\n17. c"),
        ("<ol start=-1><li>a<li hidden>x<li>b<ol type=a><li>c</ol></ol>", "-1. a\n0. b\n  a. c"),
        ("<ol start=2><li><h3>Stir</h3></ol>", "### 2. Stir"),
    ],
)
def test_lists_keep_their_labels(written, html, text):
    assert written(html) == text


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ("<tr><td>a<td rowspan=2>5<td>1<tr><td>b<td>2", "a | 5 | 1\nb | 5 | 2"),
        ("<tr><td>a<td>1<td rowspan=0>5<tr><td>b<td>2<tbody><tr><td>c<td>3", "a | 1 | 5\nb | 2 | 5\nc | 3"),
        ("<tr><td colspan=2>Total<td>9<tr><td colspan=99>Note", "Total | Total | 9\nNote"),
        ("<tr><td colspan=2 rowspan=2>a<td>1<tr><td>2", "a | a | 1\na | a | 2"),
        (f"<tr><td rowspan=2>{PROSE}<td>1<tr><td>2", f"{PROSE} | 1\n| 2"),
        ("<tr><td><p>a<td><p>One.<p>Two.<td><ul><li>b<li>c</ul>", "a | One. Two. | b c"),
        ('<tr><td>a<td><img alt=Yes><td><i class=cross aria-label="No"></i>', "a | Yes | No"),
        ("<tr><td>a<td><svg><title>Yes</title></svg><td><span class=sr-only>No</span>", "a | Yes | No"),
        ('<tr><td>a<td style="visibility:hidden">b<td>c', "a | | c"),
        ("<tr><td>a|b<td>$|x|$<td>c", "a\\|b | $|x|$ | c"),
        ("<tr><td>a<td class=code>b<br>c<td>d", "a | \n```\nb\nc\n```\n| d"),
        ("<tr><td>a<td><pre>if b:\n  c</pre><td>d", "a | \n```\nif b:\n  c\n```\n| d"),
    ],
)
def test_each_value_stays_under_its_heading(written, rows, text):
    assert written(f"<table><tr><th>X<th>Y<th>Z{rows}</table>") == f"X | Y | Z\n{text}"


def test_a_table_that_its_spans_would_make_enormous_is_left_out(written):
    assert written(f"<p>a<table>{'<tr><td rowspan=0>b<td>c' * 500}</table>") == "a"


def lines(pattern, indent="  "):
    return "".join(pattern.format(n, line) for n, line in enumerate(["if a:", "", f"{indent}b(1)"], 1))


@pytest.mark.parametrize(
    "html",
    [
        "<pre><code>" + lines("<span class=line>{1}</span>") + "</code></pre>",
        "<pre>" + lines('<span style="display:block">{1}</span>') + "</pre>",
        "<pre>" + lines('<span style="display:flex"><span style="user-select:none">{0}</span>{1}\n</span>') + "</pre>",
        "<pre>" + lines("<a href=#L{0}>{0}</a>{1}\n") + "</pre>",
        "<pre>" + lines("<span class=linenumber>{0}</span>{1}\n") + "<button>Copy</button></pre>",
        "<pre><div class=code-header>sh</div>" + lines("<div class=token-line>{1}<br></div>") + "</pre>",
        "<pre><table>" + lines("<tr><td>{0}<td>{1}<br>") + "</table></pre>",
        "<pre><ol>" + lines("<li>{1}</li>") + "</ol></pre>",
        "<pre>" + lines("<code>{1}</code>") + "</pre>",
        "<pre class=line-numbers>1\n2\n3</pre><pre>" + lines("{1}\n") + "</pre>",
        "<table><tr><td><pre>1\n2\n3</pre><td><div><pre>" + lines("{1}\n") + "</pre></div></table>",
        "<table class=highlight>" + lines("<tr><td class=blob-num>{0}<td class=blob-code>{1}") + "</table>",
        "<div class=fragment>" + lines("<div class=line><span class=lineno>{0}</span> {1}</div>\n") + "</div>",
        "<div class=syntaxhighlighter><table><tr><td class=gutter>"
        + lines("<div class=line>{0}</div>")
        + "<td class=code><div>"
        + lines("<div class=line><code>{1}</code></div>", "&nbsp;&nbsp;")
        + "</div></table></div>",
        "<div class=CodeMirror>" + lines("<div><b>{0}</b><pre class=CodeMirror-line>{1}</pre></div>") + "</div>",
        "<div class=dp-highlighter><ol>" + lines("<li><span class=k>{1}</span>") + "</ol></div>",
        '<div style="white-space: pre; font-family: monospace">' + lines("{1}\n") + "</div>",
        '<div style="font-family: Consolas; white-space: pre">' + lines("<div>{1}<br></div>") + "</div>",
        "<code>" + lines("{1}<br>\n", "&nbsp;&nbsp;") + "</code>",
        "<div class=code>" + lines("{1}<br>", "&nbsp;&nbsp;") + "</div>",
        "<textarea name=code class=python>" + lines("{1}\n") + "</textarea>",
    ],
)
def test_code_is_fenced_whatever_drew_it(written, html):
    assert written(html) == "```\nif a:\n\n  b(1)\n```"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<pre><span class=mi>1</span> a\n<span class=mi>2</span> b</pre>", "```\n1 a\n2 b\n```"),
        ("<pre>count()</pre><pre>1\n2</pre>", "```\ncount()\n```\n\n```\n1\n2\n```"),
        (
            "<pre><code class=language-js>a</code><code class=language-py>b</code></pre>",
            "```js\na\n```\n\n```py\nb\n```",
        ),
        ("<div class=highlight-c><div><pre lang=en>a</pre></div></div><pre lang=en>b", "```c\na\n```\n\n```\nb\n```"),
        ("<pre>f()</pre><pre><span class=line>42</span></pre>", "```\nf()\n```\n\n```\n42\n```"),
        ("<div class=poem><div class=line>Rain</div><div class=line>falls</div></div>", "Rain\n\nfalls"),
        ("<div class=highlight><ol><li>Stir<li>Bake</ol></div>", "1. Stir\n2. Bake"),
        ("<p>Run <code>make\nall</code> now.", "Run make all now."),
        ('<p style="white-space: pre-wrap">Dear all,\nwe sail at six.</p>', "Dear all,\nwe sail at six."),
    ],
)
def test_listings_and_what_only_resembles_them(written, html, text):
    assert written(html) == text


WRAPPED = PROSE.replace("minute, ", "minute,\n   ")


def test_a_page_of_prose_in_pre_becomes_paragraphs_and_keeps_its_code(written):
    code = "for (;;) {\n  read(gauge);\n}"
    text = written(f"<pre>1. Gauges\n\n   {WRAPPED}\n\n{code}\n\n   Again. {WRAPPED}</pre>")
    assert text == f"1. Gauges\n\n{PROSE}\n\n```\n{code}\n```\n\nAgain. {PROSE}"


def test_a_short_sample_of_prose_within_an_article_stays_a_listing(written):
    assert written(f"<p>{PROSE * 3}<pre>{WRAPPED}</pre>").endswith(f"```\n{WRAPPED}\n```")


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (r'<span data-formula="V = \frac{1}{2}"><svg><path/></svg></span>', r"$V = \frac{1}{2}$"),
        ('<img data-formula="V=bh" alt="[formula]">', "$V=bh$"),
        ('<mjx-container><svg><g data-latex="V=bh"><g data-latex="V"></g></g></svg></mjx-container>', "$V=bh$"),
        ('<img src="https://latex.example/svg.image?%5Cinline&space;a+b%5E2">', "$a+b^2$"),
        ('<img src="/latex.php?latex=a+%2B+b&bg=fff" alt="[formula]">', "$a + b$"),
        ('<img src="/chart?cht=tx&chl=x%5E2"><img src="/texture.png?w=3" alt="Sand">', "$x^2$"),
        ('<svg><title id="MathJax-SVG-1-Title">x^2</title><g></g></svg><svg><title>Logo</title></svg>', "$x^2$"),
        (r'<img alt="\alpha + 1">', r"$\alpha + 1$"),
        (r'<img class=formulaDsp alt="\[ x \]">', "$$x$$"),
        (r'<span class="math inline">\(x_1\)</span>', "$x_1$"),
        ('<span data-formula="A1+B1">12</span>', "12"),
        (
            "<mjx-container><svg><g data-mml-node=math>"
            '<g data-mml-node=msubsup><g data-mml-node=mi><use data-c="1D465"/>'
            '</g><g data-mml-node=mn><use data-c="32"/></g><g data-mml-node=mn><use data-c="31"/></g></g></g></svg>',
            "$x_{1}^{2}$",
        ),
        (
            "<mjx-container display=true><mjx-math><mjx-mfrac><mjx-frac><mjx-num><mjx-mn><mjx-c class=mjx-c31></mjx-c>"
            "</mjx-mn></mjx-num><mjx-den><mjx-mi><mjx-c class=mjx-c1D45B></mjx-c></mjx-mi></mjx-den></mjx-frac>",
            r"$$\frac{1}{n}$$",
        ),
        ("<math><mfrac linethickness=0><mi>n</mi><mi>k</mi></mfrac></math>", r"${n \atop k}$"),
        ("<math><mmultiscripts><mi>C</mi><mprescripts/><none/><mn>14</mn></mmultiscripts></math>", "${}^{14}C$"),
    ],
)
def test_formulas_are_found_wherever_their_source_is(written, html, text):
    assert written(f"<p>So {html}") == f"So {text}"


@pytest.mark.parametrize("start", ['<?xml version="1.0"?><html>', '<html xmlns="http://www.w3.org/1999/xhtml">'])
def test_an_xhtml_file_may_close_any_tag_at_once(written, start):
    body = "<h2/><p>One<br/>two</p><pre><![CDATA[a < b]]></pre>"
    html = f"{start}<head><title/><script/><style/></head><body>{body}</body></html>"
    assert written(html, None) == "One\ntwo\n\n```\na < b\n```"


def test_a_table_keeps_its_header_of_years(site, paragraphs):
    table = "<table><tr><th><th>2019<th>2020<tr><td>North<td>12<td>14<tr><td>South<td>21<td>22</table>"
    first, *rest = (f"<p>{paragraph}</p>" for paragraph in paragraphs["en"])
    assert "\n\n| 2019 | 2020\nNorth | 12 | 14\nSouth | 21 | 22\n\n" in extracted(site(first + table + "".join(rest)))


@pytest.mark.parametrize(
    ("html", "line"),
    [
        ("<pre>make</pre>", "make"),
        ("<dl><dt><a href=#h>high</a>(<a href=s.html>station</a>)<dd>Since 2.1</dl>", "high(station)"),
        ("<div class=label>Output:</div>", "Output:"),
        (r"<div class=math>\[x=1\]</div>", "$$x=1$$"),
    ],
)
def test_short_lines_inside_content_stay(site, paragraphs, html, line):
    parts = [f"<p>{paragraph}</p>" for paragraph in paragraphs["en"]]
    assert line in extracted(site("".join([*parts[:2], html, *parts[2:]]))).splitlines()


@pytest.mark.parametrize("ending", [b"\xc3", b"\xff</html>"])
def test_a_page_garbled_by_one_bad_byte_is_whole_again_after_the_repair(bench, site, paragraphs, ending):
    """Some of these letters have a byte that is misread as a no-break space or as a soft hyphen."""
    texts = [
        *paragraphs["en"][:2],
        "Voilà le día où la Республика et Эстония ont dit “你们” à tous.",
        *paragraphs["en"][2:],
    ]
    bench.write("page.html", site("".join(f"<p>{text}</p>" for text in texts)).encode() + ending)
    bench.recipe(sources={"web": {"path": "page.html", "preset": "none", "repair": True}}).run()
    assert [text.split("\n\n")[:5] for text in bench.corpus()] == [texts]


SOUP = [
    *(
        f"<{slash}{tag}>"
        for slash in ("", "/")
        for tag in ("p", "div", "span", "pre", "code", "table", "td", "ol", "s")
    ),
    *(
        "<tr>",
        "<th>",
        "<li>",
        "<br>",
        "<sup>",
        "<sub>",
        "<h2>",
        "<math>",
        "<mfrac>",
        "<mover>",
        "<mmultiscripts>",
        "<svg>",
    ),
    *("<mjx-container>", "<mjx-msubsup>", "<mjx-mi>", "<mjx-c class=mjx-cD800>", "<g data-mml-node=mroot>", "<button>"),
    *("<td rowspan=0>", "<td colspan=-2>", "<td colspan=9999999999>", "<ol type=i start=0 reversed>", "<li value=x>"),
    *("<div class=code>", "<div class=line>", "<pre class=line>", "<td class=blob-code>", "<span class=ln>", "<tt>"),
    *("<code class=language-c>", "<span class=num>", "<span class=den>", "<span class=math>", "<a href=#fn1>"),
    *(
        "<b data-latex=\\x>",
        "<img alt=a>",
        "<img src=latex.php?latex=%ff>",
        "<i hidden>",
        "<textarea name=code class=c>",
    ),
    *('<div style="white-space:pre">', '<body style="font-family:monospace;white-space:pre">', "<html hidden>"),
    *("1", "2", "²", "a", PROSE, "\n", "\n\n", " ", "/", "|", "$", "\\(", "Ã\xa0", "\xad", "<!-- -->"),
]


def test_soup_of_all_this_markup_gets_a_verdict_and_closes_its_fences(written):
    chance = random.Random(0)
    for _ in range(1500):
        html = "".join(chance.choices(SOUP, k=chance.randrange(30)))
        assert sum(line.startswith("```") for line in (written(html) or "").split("\n")) % 2 == 0, html
