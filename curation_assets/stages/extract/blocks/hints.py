"""What tags, and the words in class names and ids, suggest about an element: one bit for each suggestion."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

# `<name` is a tag and `@name` an attribute. Anything else is a word, of which the first 12 letters count.
HINTS = {
    "block": "<address <article <aside <blockquote <body <button <caption <center <dd <details <dialog <div <dl <dt "
    "<fieldset <figcaption <figure <footer <form <h1 <h2 <h3 <h4 <h5 <h6 <header <hgroup <hr <legend <li <main <menu "
    "<nav <noscript <ol <p <pre <section <summary <table <tbody <td <tfoot <th <thead <tr <ul <xmp <listing",
    "break": "<br",
    "pre": "<pre <xmp <listing",
    "link": "@href",
    "jump": "",  # A link within the page, which the scanner knows by its `#`.
    "bold": "<b <strong",
    "italic": "<i <em <small <cite",
    "code": "<code <kbd <samp <tt",
    "picture": "<img <video",
    "control": "<input <button <label",
    "heading": "<h1 <h2 <h3 <h4 <h5 <h6",
    "item": "<li",
    "cell": "<td <th",
    "concealed": "@hidden",
    "named": "@class @id @role @itemprop @itemtype @rel @data-testid @data-component @data-role @slot",
    "h1": "<h1",
    "h2": "<h2",
    "p": "<p",
    "definition": "<dl <details",
    "term": "<dt <th <summary <caption <legend",
    "article_tag": "<article",
    "main_tag": "<main",
    "nav_tag": "<nav",
    "aside_tag": "<aside complementary",
    "header_tag": "<header",
    "footer_tag": "<footer contentinfo",
    "form_tag": "<form",
    "figure_tag": "<figure",
    "noscript": "<noscript",
    "quote": "<blockquote quote quoted blockquote cite",
    "article": "article entry story blog hentry news articlebody newsarticle blogposting",
    "content": "content contents main primary maincontent inhalt contenu contenido",
    "body": "body text txt prose richtext rich markdown rte wysiwyg paragraph editor cooked postbody postcontent",
    "post": "post posts message messages msg answer answers question postbit reply replies",
    "forum": "forum forums thread topic discussion bbs phpbb bbp bbcode ipb vbulletin discourse postbit wpforo qa",
    "comment": "comment comments commentlist disqus respond kommentar kommentare commentaires comentarios",
    "review": "review reviews testimonial testimonials rating ratings stars",
    "navigation": "nav navbar navigation navi menu menus submenu megamenu dropdown toolbar topbar subnav",
    "trail": "breadcrumb breadcrumbs crumbs pagination pager paging prev previous next skip",
    "contents": "toc tableofcontents anchor jump",
    "sidebar": "sidebar aside side rail secondary widget widgets sidebox",
    "header": "header head masthead banner hero",
    "footer": "footer foot bottom colophon copyright legal disclaimer disclosure",
    "related": "related recommended recommend recommendations similar popular trending latest recent more also "
    "outbrain taboola relatedposts upsell recirc readmore",
    "teaser": "teaser card cards tile excerpt preview thumb thumbnail carousel slider swiper slide",
    "share": "share sharing social sharedaddy addthis follow like likes reactions print",
    "advert": "ad ads advert advertisement advertising adv sponsor sponsored promo promotion werbung anzeige",
    "appeal": "newsletter subscribe subscription signup login register cta paywall donate optin contact search",
    "overlay": "<dialog cookie cookies consent gdpr privacy modal popup overlay dialog tooltip drawer offcanvas alert",
    "byline": "<time <address meta metadata byline date time timestamp dateline published posted info details stats",
    "author": "author authors bio profile user username avatar member postprofile userinfo poster",
    "signature": "signature sig signatur",
    "labels": "tag tags category categories cat keywords topics label badge",
    "caption": "<figcaption caption credit credits photo image img gallery media video figure",
    "title": "title headline heading subject",
    "lead": "lead intro summary standfirst subtitle dek abstract description desc subheadline",
    "product": "product products price cart shop collection sku woocommerce",
    "panel": "faq faqs accordion tab tabs tabpanel collapse specs features recipe ingredients instructions",
    "notes": "footnote footnotes references reference bibliography endnotes citation",
    "manual": "doc docs documentation docblock manual chapter sect refsect refentry api method function sig signature "
    "member param params parameters example highlight admonition synopsis math",
    "button": "btn button buttons actions action controls tools filter filters facet sort",
    "hidden": "hidden hide sr invisible visually mobile noprint",
}
BIT = {name: 1 << place for place, name in enumerate(HINTS)}

LETTERS = 12
SLOTS = 4093


def code(name: str) -> int:
    """A name as the number that the scanner makes of it: its letters in base 36, complemented for a tag."""
    number = int(name.lstrip("<@").replace("-", "0")[:LETTERS], 36)
    return ~number if name[0] == "<" else number


@cache
def hint_table(attributes: bool) -> NDArray[np.int64]:
    """An open-addressing table of (code, bits), for the names of attributes or else for tags and words."""
    table = np.zeros((SLOTS, 2), np.int64)
    for hint, names in HINTS.items():
        for number in (code(name) for name in names.split() if name.startswith("@") == attributes):
            slot = number % SLOTS
            while table[slot, 0] not in (0, number):
                slot = (slot + 1) % SLOTS
            table[slot] = number, table[slot, 1] | BIT[hint]
    return table
