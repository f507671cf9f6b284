"""How `blocks` writes a page out, with the model's choice replaced by "keep everything"."""

import random

import numpy as np
import pytest

from curation_assets.io.extractors import Page
from curation_assets.stages.extract.blocks.features import measure
from curation_assets.stages.extract.blocks.model import load_model
from curation_assets.stages.extract.blocks.outline import outline
from curation_assets.stages.extract.blocks.render import render
from curation_assets.stages.extract.engines import BLOCKS_MODEL
from curation_assets.stages.extract.pages import parse


def cut(html):
    return outline(parse(Page(html.encode(), "text/html; charset=utf-8")), None)


def written(html, chances=None):
    page = cut(html)
    if not len(page.text):
        return ""
    return render(measure(page), np.ones(page.blocks.shape[1]) if chances is None else np.array(chances))


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (
            "<p> One\n <b>bo</b>ld&nbsp;word. </p><div>Two<p>Three</p>Four</div>",
            "One bold word.\n\nTwo\n\nThree\n\nFour",
        ),
        ("<br>a<br>b<br> <br><br>c<br>", "a\nb\n\nc"),
        ('a &lt;b&gt; &amp;amp; "c" hy&shy;phen&#x200b;s e&#x301;', 'a <b> &amp; "c" hyphens é'),
        ("a<!-- <p>b</p> -> --><?c d?>e<style>p{}</style><svg><text>f</text></svg><template>g</template>", "ae"),
        ("<p title='a > b \"c\"'>d</p>", "d"),
        ("<span>Ann</span><span>Monday</span> <i>T</i><i>HE</i>", "Ann Monday THE"),
        ("10<sup>6</sup> m<sup>2</sup>.<sup>3</sup> x<sup><a>4</a></sup> 5<sup>th</sup>", "10^6 m^2.[3] x^4 5th"),
        ("<ruby>漢<rt>かん</rt></ruby>字", "漢字"),
        ("<h1>Top</h1><h3><a>Low<br>er</a><a class=headerlink>¶</a></h3>", "# Top\n\n### Low er"),
        ("<p>List:<ul><li>a<ol><li><p>b<li>c</ol><li>d</ul>End", "List:\n\n- a\n  1. b\n  2. c\n- d\n\nEnd"),
        ("<ul><li><li>a<li><img></ul><ul><li>b</ul>", "- a\n- b"),
        ("<ol start=4><li>a<li>b</ol>", "4. a\n5. b"),
        ("<table><tr><th><th>x<th>y<tr><td>a<td><td><p>2<br>3</table>", "| x | y\na | | 2 3"),
        ("<table><tr><td>a<td>b</table><table><tr><td>c<td>d</table>", "a | b\n\nc | d"),
        ("<table><tr><td>Menu<td><p>One<p>Two</table>", "Menu\n\nOne\n\nTwo"),
        ("<pre>\nif a &lt; b:\n\n\t<b>go</b>(  )\n</pre>", "```\nif a < b:\n\n\tgo(  )\n```"),
        ("<pre><div>a:</div><div>  b</div>c<br><br>d</pre>", "```\na:\n  b\nc\n\nd\n```"),
        ("<pre>```\na\n```</pre><pre> \n </pre>", "````\n```\na\n```\n````"),
        ("<table><tr><td class=gutter><pre>1\n2</pre><td><pre>a\n b</pre></table>", "```\na\n b\n```"),
        ("<xmp><b>a</b>\n  c</xmp>", "```\n<b>a</b>\n  c\n```"),
        ("<div><code>def f():<br>&nbsp;&nbsp;pass</code></div>", "```\ndef f():\n  pass\n```"),
        (f"<p>{'long ' * 20}<p>Yes<p>{'long ' * 20}<p>Yes", f"{'long ' * 19}long\n\nYes\n\nYes"),
        ('<p>Use &lt;p&gt;a&lt;/p&gt;</p><div style="display: none">&lt;p&gt;a&lt;/p&gt;</div>', "Use <p>a</p>"),
        ("<p>a<textarea><p>b</p></textarea><iframe><p>c</p></iframe><noframes><p>d</p></noframes>", "a"),
        ('<p>a <span style="color:red; display: none">{"b": 1}</span>c', "a c"),
    ],
)
def test_structure(html, text):
    assert written(html) == text


TEX = '<semantics><mi>x</mi><annotation encoding="application/x-tex">x^2 &lt; 1</annotation></semantics>'


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (r"\(x^2\) and $$y$$", r"\(x^2\) and $$y$$"),
        ('<span class="MathJax">x2</span><script type="math/tex">x^2 < 1</script>', "$x^2 < 1$"),
        ('<script type="math/tex; mode=display">a % why\n + 5\\%</script>', r"$$a + 5\%$$"),
        (f'<span class="katex"><span><math>{TEX}</math></span><span class="katex-html">x2</span></span>', "$x^2 < 1$"),
        (f'<span class="katex-display"><span class="katex"><math>{TEX}</math>x2</span></span>', "$$x^2 < 1$$"),
        (
            r'<span class="mwe-math-element"><span style="display: none;"><math alttext="{\displaystyle e^{x}}"></math>'
            r'</span><img class="mwe-math-fallback-image-inline" alt="{\displaystyle e^{x}}"></span>',
            "$e^{x}$",
        ),
        (r'<img class="latex" alt="\pi r"><img alt="A photo"><img class=math alt="$y$">', r"$\pi r$$y$"),
        (
            "<mjx-container><mjx-math>x</mjx-math><mjx-assistive-mml><math display=block><mfrac><mi>α</mi><msqrt>"
            "<msup><mi>b</mi><mn>2</mn></msup></msqrt></mfrac></math></mjx-assistive-mml></mjx-container>",
            r"$$\frac{\alpha}{\sqrt{b^{2}}}$$",
        ),
        (
            "<math><munderover><mo>∑</mo><mi>i</mi><mi>n</mi></munderover><mi>sin</mi><mover><mi>v</mi><mo>→</mo></mover>"
            "<mfenced><mtable><mtr><mtd>1</mtd><mtd>0</mtd></mtr><mtr><mtd>0</mtd><mtd>1</mtd></mtr></mtable></mfenced>",
            r"$\sum_{i}^{n}\sin \vec{v}(\begin{matrix}1 & 0 \\ 0 & 1\end{matrix})$",
        ),
        ("<math><mfrac><mn>1</mn></mfrac></math>", r"$\frac{1}{}$"),
        ("<math>" + "<mrow>" * 450 + "<mi>x</mi>" + "</mrow>" * 450 + "</math>", "$x$"),
    ],
)
def test_maths(html, text):
    assert written(f"<p>So {html}</p>") == f"So {text}"


def test_a_table_of_data_stays_or_goes_as_a_whole():
    html = "<p>Stone<table><tr><th><th>2019<tr><td>granite<td>3</table><table><tr><td>advert<td>4<tr><td>a<td>b</table>"
    assert written(html, [0.9, 0.01, 0.9, 0.8, 0.01, 0.6, 0.01, 0.01]) == "Stone\n\n| 2019\ngranite | 3"


PIECES = [
    *(
        f"<{slash}{tag}>"
        for tag in [
            "p",
            "div",
            "pre",
            "table",
            "tr",
            "td",
            "li",
            "ol",
            "h2",
            "a",
            "b",
            "br",
            "math",
            "mi",
            "svg",
            "body",
            "x-y",
        ]
        for slash in ("", "/")
    ),
    *(
        "<",
        ">",
        "&",
        "&#13;",
        "&#0;",
        '"',
        "=",
        "/",
        " ",
        "\n",
        "\0",
        "-",
        "<!--",
        "-->",
        "<?",
        "?>",
        "<![CDATA[",
        "]]>",
    ),
    *("<i class=", "<é a", " style=", " id", "<plaintext>", "<frameset>", "<noscript>", "<a/b", "<html class=sr-only>"),
    *("word", "Z9", "é", "字", "😀", "\u00a0", "\u200b", "\ufffe"),
]


def test_tag_soup_keeps_its_letters_in_order_and_gets_a_verdict():
    chance = random.Random(0)
    for _ in range(1000):
        html = "".join(chance.choices(PIECES, k=chance.randrange(40)))
        document = parse(Page(html.encode(), "text/html; charset=utf-8"))
        page = outline(document, None)
        text = page.text.tobytes().decode()
        assert [*filter(str.isalnum, text)] == [*filter(str.isalnum, document.root.text)], html
        assert set(filter(str.isalpha, load_model(BLOCKS_MODEL).main_text(page))) <= set(text), html
