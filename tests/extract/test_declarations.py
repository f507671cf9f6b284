from curation_assets.io.extractors import Declarations, Page, extract_pages
from curation_assets.recipe.extract import Extract
from curation_assets.stages.extract.declarations import declarations
from curation_assets.stages.extract.pages import parse


def declared(html):
    return declarations(parse(Page(html.encode())))


def test_an_ordinary_page_declares_nothing(site):
    html = site(head='<meta name="keywords" content="noai"><meta name><meta content>')
    assert declared(html) == Declarations(page_types=("one_article",))


def test_robots_tags_take_the_syntax_of_the_header():
    html = '<META NAME="Robots" CONTENT="NoAI, nofollow"><meta name=CCBot content=noindex>'
    assert declared(html).robots == ("noai, nofollow", "ccbot: noindex")


def test_markup_that_is_only_quoted_declares_nothing():
    tag = '<meta name="robots" content="noai">'
    assert declared(f"<!-- {tag} --><script>'{tag}'</script><pre>{tag.replace('<', '&lt;')}</pre>").robots == ()


def test_any_reservation_counts():
    assert declared('<meta name="tdm-reservation" content="0">').tdm_reservation == "0"
    assert (
        declared("<meta name=tdm-reservation content=0><meta name=TDM-Reservation content=' 1'>").tdm_reservation == "1"
    )


def test_licences_are_ordered_by_authority_and_picture_credits_are_left_out():
    html = """<p><a href="http://creativecommons.org/licenses/by-nc/2.0/">a mention</a>
        <a href="https://creativecommons.org/about">no licence</a></p>
        <figure><figcaption><a rel="license" href="//creativecommons.org/licenses/by-nd/4.0/">photo</a></figure>
        <footer><a href="https://creativecommons.org/publicdomain/zero/1.0/?ref=x">CC0</a></footer>
        <a rel="noopener license" href="https://CreativeCommons.org/licenses/BY-SA/4.0/">this page</a>"""
    assert declared(html).licence_links == tuple(
        f"https://creativecommons.org/{path}/"
        for path in ("licenses/by-sa/4.0", "publicdomain/zero/1.0", "licenses/by-nc/2.0")
    )


def test_declarations_come_with_the_text(site):
    page = Page(site(head='<meta name="robots" content="noai">').encode())
    assert extract_pages([page], Extract())[0].declared.robots == ("noai",)
