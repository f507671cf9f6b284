# What the stored columns mean. A signal with a threshold under `rules` takes that setting's description, and needs no
# line here. Of the patterns, the first that fits counts.

# Documents and verdicts
key: The document's number in the corpus, by which all tables are joined.
source: The source that it was read from.
snapshot: The snapshot that it belongs to.
id: Its id in the input, or else its file and line.
url: Its address, if it has one.
file: The input file that holds it.
record: Its place in that file.
fields: The input's other fields, as JSON.
stage: The stage that dropped it. Null if it is kept.
reason: The first rule that it failed. Null if it is kept.
read_error: Why it could not be read.
captured: When the crawler fetched it.
robots: The page's robots directives, from its headers and meta tags.
tdm_reservation: What the page says about text and data mining.
licence_links: The licences that the page links to.
_inputs: A hash of what the measurement read, by which it is found again.

# Addresses, licences and opt-outs
blocked_domain: The entry of a blocklist that matches its domain.
blocked_url: The entry of a blocklist that matches its address.
blocklist: The list that has that entry.
url_word: A banned word in its address.
url_soft_words: How many suspect words its address holds.
url_substring: A banned run of letters in its address.
stated_licence: The licence that it states.
licence_allowed: Whether the recipe allows that licence.
noai: Whether the page asks not to be used for AI.
tdm_reserved: Whether the page or its site reserves text and data mining.
robots_txt_refuses: The agent that the site's robots.txt refuses this page.
content_signal_refuses: Whether the site's content signal refuses training.
ai_txt_refuses: The agent that the site's ai.txt refuses this page.

# Language and text
language: The code of its language.
language_script: The script that it is written in.
language_score: How sure the identifier is of that language, from 0 to 1.
repaired_lines: How many of its lines were repaired.
segment_counts: Its words, sentences and marks, from which those of the cleaned text are worked out.
removed_counts: How many of those the cleaning removed.
line_count: Its lines, blank ones aside.
stop_word_share: The share of its words that are stop words.
uppercase_chars: The share of its characters that are capitals.
numeric_chars: The share of its characters that are digits.
javascript_mentions: How often it says "javascript".
compression_ratio: How well its text compresses.
usefulness: The built-in model's score of how useful it is to learn from.
page_kind: The kind of page that the built-in model takes it for.
topic: The topic that the built-in model gives it.

# Duplicates
content_hash: A hash of its text, which exact copies share.
signature: Its MinHash signature, by which near copies are found.
duplicate_kind: How it matches the document that it copies.
duplicate_of: The key of the document that is kept in its place.
duplicate_in: The other source or earlier corpus that holds that document.
similarity: How similar the two are, from 0 to 1.
cluster_size: How many documents its cluster of duplicates has.
semantic_duplicate_of: The key of the document that says the same in other words.
semantic_similarity: The similarity of their embeddings.

# Quality and caps
quality_rank: The share of the documents ranked with it that score better, so 0 is the best.
quality_draw: A seeded random number from 0 to 1, by which a sample of the rejected is kept.
quality_bucket: The bucket that its rank falls in.
cap_documents: Its place among the documents that share its cap.
cap_tokens: The tokens up to it among the documents that share its cap.
uncapped_tokens: Its tokens, as counted for the cap.

# Personal data, benchmarks and takedowns
pii_count: How many pieces of personal data it holds.
pii_density: The share of its bytes that are personal data.
pii_*: How many pieces of personal data of this kind it holds.
benchmark: The benchmark that it overlaps most.
benchmark_item: The item of that benchmark.
benchmark_overlap: The share of that item that it holds.
benchmark_overlap_words: How many words of that item it holds.
ngram: A hash of a run of words in a benchmark's item.
item: The number of the benchmark's item.
question: Whether the run is in the item's question.
position: Where the run starts among the item's words.
spelling: Which way of writing the item the run is from.
kind: What kind of entry it is.
value: What the entry names.
takedown: The takedown that names it, or whose text it copies.
takedown_match: By what it matches that takedown.

# Tokens and the mixture
tokens: Its tokens, the closing end-of-text token included.
token_ids: Where its token ids are stored.
epoch: Which pass over its source this use of the document belongs to.
group: The group of the mixture that it is drawn for.
rank: Its place in the seeded order of that draw.

"*_edits": The edits that give this version of the text. Null if there are none.
"*_hash": A hash of this version of the text.
"*_bytes": The size of this version of the text.
"*_words": The words in this version of the text.
"*_score": The classifier's score.
"*_matches": How often a word of the list occurs.
"*_share": Those matches for each word.
"*_matched": Whether the joined table has a row for it.
