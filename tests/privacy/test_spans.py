import random
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits, hexdigits

import polars as pl
import pytest

from curation_assets.text.edits import apply_edits
from curation_assets.text.pii.spans import Masking, find_spans, mask, masking_edits

# Put together here, so that secret scanners find nothing in this file.
BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2
BEGIN, END = (f"-----{word} RSA PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))
RANDOM = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"

MASKED = {
    "Write to jane.doe+news@mail.example.org": "Write to <EMAIL>",
    "(josé@correo.es), o'brien@example.ie.": "(<EMAIL>), <EMAIL>.",
    "请联系wang@example.cn获取": "请联系<EMAIL>获取",
    "to = b'a@example.com', 'b@example.com'": "to = b'<EMAIL>', '<EMAIL>'",
    "a@example.com,b@example.com;c@example.com": "<EMAIL>,<EMAIL>;<EMAIL>",
    "More...ann@example.com": "More...<EMAIL>",
    "jane [dot] doe [at] example [dot] org": "<EMAIL>",
    "Call +44 20 7946 0958 24 hours a day": "Call <PHONE> 24 hours a day",
    "NY 10001 (212) 555-0123, 1-800-555-0199x12": "NY 10001 <PHONE>, <PHONE>",
    "+1 415 555 2671 +49 30 901820": "<PHONE> <PHONE>",
    "Rathaus, 030 90182-0, oder 01 42 68 53 00": "Rathaus, <PHONE>, oder <PHONE>",
    "Ann, 415 555 2671. My number is 555-0199": "Ann, <PHONE>. My number is <PHONE>",
    "Tel.: 612 345 678\n电话：13812345678": "Tel.: <PHONE>\n电话：<PHONE>",
    "from 93.184.216.34:8080 and 151.101.1.69.": "from <IP>:8080 and <IP>.",
    "the DNS server 1.1.1.1": "the DNS server <IP>",
    "[2606:4700:4700::1111]:53 or 2a00:1450:4001:81b::200e.": "[<IP>]:53 or <IP>.",
    "He gave 536-22-8726. SSN: 536228726": "He gave <SSN>. SSN: <SSN>",
    "4111 1111 1111 1111 123 and 3782 822463 10005": "<CARD> 123 and <CARD>",
    "in 2019 5555-5555-5555-4444, 4242424242424242.": "in 2019 <CARD>, <CARD>.",
    "Ann,4111111111111111,12/29": "Ann,<CARD>,12/29",
    "DE89 3704 0044 0532 0130 00 or GB82WEST12345698765432": "<IBAN> or <IBAN>",
    "BE68 5390 0754 7034 with NO93 8601 1117 947": "<IBAN> with <IBAN>",
    f"key = '''{BEGIN}\n{BODY}\n{BODY}\nQQ==\n{END}'''": "key = '''<SECRET>'''",
    f'"{BEGIN}\\n{BODY}\\n{END}\\n"': '"<SECRET>\\n"',
    f"{BEGIN}\n{BODY}\n\nThe rest is cut.": "<SECRET>\n\nThe rest is cut.",
    f"Github('ghp_{RANDOM}'), AKIA{RANDOM[:16].upper()}": "Github('<SECRET>'), <SECRET>",
    f'API_KEY = "{RANDOM}"\nAuthorization: Bearer {RANDOM}': 'API_KEY = "<SECRET>"\nAuthorization: Bearer <SECRET>',
    'password="tr0ub4dor&3"': 'password="<SECRET>"',
    "ann at example dot org, bob @ example.com, ?to=cy%40example.org&x=1": "<EMAIL>, <EMAIL>, ?to=<EMAIL>&x=1",
    "{ann,bob}@cs.example.edu, a\\_b@example.edu, Hi\\nkim@np.example.sg": "<EMAIL>, <EMAIL>, Hi\\n<EMAIL>",
    f"{'long' * 25}@example.org": "<EMAIL>",
    "212-555-0123,212-555-0124/(212) 5550125, (212) 555 - 0126": "<PHONE>,<PHONE>/<PHONE>, <PHONE>",
    "To order: 212/555-0123 or 212-555 0123": "To order: <PHONE> or <PHONE>",
    "login from 5.9.10.11 via tcp/93.184.216.34": "login from <IP> via tcp/<IP>",
    '17.5.7.3 - - "GET /"': '<IP> - - "GET /"',
    "536–22–8726, SSN 536.22.8726": "<SSN>, SSN <SSN>",
    "1,4012888888881881,Ann\ncard 4012.8888.8888.1881": "1,<CARD>,Ann\ncard <CARD>",
    "IBANDE89370400440532013000, IT 60 X 05428 11101 000000123456 OK": "IBAN<IBAN>, <IBAN> OK",
    f'MAPS_KEY: str   = "{RANDOM}"': 'MAPS_KEY: str   = "<SECRET>"',
    f"/v1?key={RANDOM}&q=1 --token {RANDOM}": "/v1?key=<SECRET>&q=1 --token <SECRET>",
    f'{{\\"token\\": \\"{RANDOM}\\"}} Basic {RANDOM}': '{\\"token\\": \\"<SECRET>\\"} Basic <SECRET>',
    "define('DB_PASS', 'k3(9x!v$2m'); Password=Xk29fj3kd0;": "define('DB_PASS', '<SECRET>'); Password=<SECRET>;",
    "Tel. ０３－１２３４－５６７８、電話：０９０ー１２３４ー５６７８。": "Tel. <PHONE>、電話：<PHONE>。",
    "تلفن: ۰۹۱۲۳۴۵۶۷۸۹ و Tel. ९८७६५४३२१० है": "تلفن: <PHONE> و Tel. <PHONE> है",
    "宛先はｔａｒｏ＠ｍａｉｌｈｏｓｔ．ｊｐです": "宛先は<EMAIL>です",
    "Irving+1 415 555 2671Open, 212-555-0123 / (212) 555-0124": "Irving<PHONE>Open, <PHONE> / <PHONE>",
    "Write to ann@example.org.Then wait, or bo@gmail.con": "Write to <EMAIL>.Then wait, or <EMAIL>",
    "Mail me: Ann at Acme dot com. Or email bo@ example.org": "Mail me: <EMAIL>. Or email <EMAIL>",
    "https://a.example/?tel=212-555-0123&ip=93.184.216.34": "https://a.example/?tel=<PHONE>&ip=<IP>",
    "User Id=sa;Password=@madeUpHarbour;": "User Id=sa;Password=<SECRET>;",
    "postgres://app:s3cr3t@db:5432/shop": "postgres://app:<SECRET>@db:5432/shop",
}

LEFT_ALONE = [
    "version 93.184.2.34, v2.31.0.6, opencv-python==4.5.1.48, Chrome/120.0.0.0, 1.3.6.1.4.1.311",
    "See 4.2.1.3 and Section 23.4.1.2",
    "10.0.0.1 192.168.1.20 127.0.0.1 255.255.255.0 224.0.0.251 999.10.10.10 ::1 fe80::1 2001:db8::1",
    "a[2000:3000:10], std::vector, 12:30:45, 00:1A:2B:3C:4D:5E",
    "Call on 2021-03-04 or call on 04.03.2021 10:30, open 09.00-17.30, in 1990-2005",
    "in the suit FHC/ABJ/03/095/2018 before the court",
    "ISBN 978-0-306-40615-7, ISBN 0-306-40615-2, card ISBN 9780306406157, ISBN 020-161-6224",
    "800-300-1000=-500, 5+12025550123, 3 + 14155552671, 500-20-1000 = -520",
    "2**52 = 4111111111111111 and 0.4111111111111111",
    "4111 1111 1111 1112, DE89 3704 0044 0532 0130 01, 000-12-3456, 666-12-3456",
    "It cost $1 200 000, or 1.200.000, at +48.8583701, order 2125550123, time 1700000000",
    "LIKE '%@gmail.com', Ciphers aes256-gcm@openssh.com,curve25519-sha256@libssh.org",
    "logo@2x.png, react@18.2.0, y = x@self.weight, A@B.dot(x), git@github.com:a/b.git, @app.route",
    f'HEADER = "{BEGIN}"\nFOOTER = "{END}"',
    'api_key = "YOUR_API_KEY_HERE", token = tokenizer.eos_token_id, password = getpass_v2(), key = "a1b2c3d4e5f6a7b8"',
    "task-management-and-planning-for-teams-of-any-size, https://user:password@localhost",
    "Firefox 115.0.2.1, from 21.3.0.1 to 21.4.0.2, driver 26.20.100.76, Server: openresty/1.9.7.1",
    "Drawn: 04 08 15 16 23 42 and 03-11-24-35-47. Part 555-123-4567, Case No. 536-22-8726, call(1234567890)",
    "icon@2x.PNG, Q@K.transpose(0, 1), y = x @ self.proj, a @ b.to(c), {host.name}@ssh.example.org, me@5.pm",
    "Visit us at example dot com, and look at the dot com years",
    'token = base64UrlEncodeV2Sha256Digest, CACHE_KEY = "a1b2c3d4e5f6a7b8", bypass = "level2only"',
    "She worked at Amazon dot com for years. They were employed at a dot com. Buy it at amazon dot com.",
    "y = X@theta.values, recall@10.The results, sampler = this@Gauge.sampler, this@Gauge.name, follow @bbc.co.uk",
    "## [1.128.1.0] - 2026-09-02\nIt cost 12.120.250.100 Euro, v8: 12.4.254.14-node.11, 16:32:55 -0000\t1.91.2.3",
    'ADDRESS = "2.5.29.17", runs on small servers.\n\n#### 11.8.4.1. Gauges\nroute 52.216.0.0/15',
    "http://a.example/story.pl?sid=02/09/14/1830211 https://a.example/status/4111111111111111 Boston, MA 02111-1307",
    '["AdminAPIKeys", "AsyncAdminAPIKeys"], "result_key": "analyzableServers", passwd=self.password, pass `np.int64`',
    'password = "password123", PASSWORD="${DB_PASSWORD_2}", key_file = "/etc/ssl/k3y9x.pem", curl -u user:password',
    "",
]


@pytest.mark.parametrize(("text", "expected"), MASKED.items())
def test_personal_data_is_masked(text, expected):
    assert mask(pl.Series([text])).item() == expected


@pytest.mark.parametrize("text", LEFT_ALONE)
def test_look_alikes_are_left_alone(text):
    assert mask(pl.Series([text])).item() == text


SYNTAXES = [
    "API_KEY={} in that file",
    '#define API_KEY "{}"',
    "ENV GITHUB_TOKEN {}",
    '<add key="ApiKey" value="{}" />',
    '<add key="StripeSecretKey" value="{}" />',
    '<string name="maps_key">{}</string>',
    "<key>ClientSecret</key>\n  <string>{}</string>",
    "- name: API_KEY\n  value: {}",
    '{{"name": "DB_PASSWORD", "value": "{}"}}',
    'variable "api_token" {{\n  default = "{}"',
    'client.setApiKey("{}")',
    'headers.put("X-Api-Key", "{}");',
    'os.getenv("SECRET_KEY_BASE") or "{}"',
    'const char apiKey[] = "{}";',
    'var token string = "{}"',
    "api_secret: >-\n  {}",
    "Your API key is {}.",
    "curl -X POST \\\n  -u anna:{} https://x.example",
    "mysql -u root -p{} shop",
    "CREATE USER ann IDENTIFIED BY '{}';",
    'requests.get(url, auth=("anna", "{}"))',
    "Server=db;Uid=sa;Pwd={};",
    "mongodb+srv://anna:{}@cluster0.example.net/shop",
]


@pytest.mark.parametrize(
    "alphabet", [ascii_lowercase + digits, ascii_uppercase + digits, ascii_letters, hexdigits[:16]]
)
def test_keys_of_any_alphabet_are_masked_in_any_syntax(alphabet):
    generator = random.Random(0)
    syntaxes = SYNTAXES * 4
    texts = pl.Series([syntax.format("".join(generator.choices(alphabet, k=32))) for syntax in syntaxes])
    assert mask(texts).to_list() == [syntax.format("<SECRET>") for syntax in syntaxes]


def test_addresses_of_no_person_stay_on_request():
    texts = pl.Series(["a@example.com, b@mail.example.org, c@shop.test, dns 8.8.8.8; d@myexample.com, 151.101.1.69"])
    assert mask(texts, Masking(examples=False)).item() == texts.item().split(";")[0] + "; <EMAIL>, <IP>"
    assert mask(texts).item() == "<EMAIL>, <EMAIL>, <EMAIL>, dns <IP>; <EMAIL>, <IP>"


def test_a_region_without_a_leading_zero_is_known_by_its_grouping():
    texts = pl.Series(["612 34 56 78", "8 (495) 123-45-67", "612 345 678 euros"])
    assert find_spans(texts, Masking(phone_regions=("ES", "RU")))["row"].to_list() == [0, 1]
    assert find_spans(texts).is_empty()


def test_masking_ignores_neighbours_and_is_idempotent():
    texts = pl.Series([None, *MASKED])
    assert mask(texts).fill_null("").to_list() == ["", *MASKED.values()]
    assert mask(mask(texts)).equals(mask(texts))


def test_kinds_and_replacements_are_chosen():
    texts = pl.Series(["é a@example.org, 93.184.216.34, +44 20 7946 0958"])
    edits = masking_edits(find_spans(texts, Masking(("email", "ip"))), 1, {"email": "email@example.com"})
    assert apply_edits(texts, edits).item() == "é email@example.com, <IP>, +44 20 7946 0958"


@pytest.mark.parametrize(
    "unit",
    [
        "😀",
        "a.",
        "a@",
        "1",
        "1 ",
        "1.",
        "+1",
        "(1)",
        "ab12",
        "2000:",
        "key=",
        "pass ",
        " at a dot",
        "AB12 ",
        "{a,",
        BEGIN,
        "eyJ",
        'key="',
        "curl ",
        "://a:",
        "token\n",
        "１",
    ],
)
def test_repetitive_text_is_left_alone(unit):
    """A pattern that took quadratic time would not get through these."""
    assert find_spans(pl.Series([unit * (100_000 // len(unit))])).is_empty()


def test_any_mixture_of_fragments_gives_disjoint_spans_on_character_bounds():
    generator = random.Random(0)
    source = "é".join([*MASKED, *LEFT_ALONE])
    starts = range(len(source))
    texts = pl.Series(
        ["".join(source[i : i + generator.randrange(60)] for i in generator.sample(starts, 12)) for _ in range(500)]
    )
    assert (mask(texts) != texts).sum() > 100  # Applying the edits refuses overlaps and cuts inside a character.
