# Turns the C++ in Markdown pages into tests. Usage: awk -v out=FILE -f extract.awk PAGE...
#
# The blocks under one heading continue each other, and run as one test. Two comments, which readers do not see, help:
#   <!-- given: CODE -->   runs CODE first, for what the page takes for granted;
#   <!-- from: PATH -->    says that the next block quotes that file, and is compared with it instead of being run.

function start_test() {
  if (depth == 0) printf "TEST_F(Docs, %s_line_%d)", page, FNR > out
  print "{" > out
  depth++
}

function end_test() {
  for (; depth > 0; depth--) print "}" > out
}

BEGIN { print "#include \"docs/fixture.hpp\"\nusing namespace weft;\nusing weft::test::Docs;" > out }

FNR == 1 {
  end_test()
  # A test is named after the page's path below docs/, such as start_guide_line_13. The main README is in no such folder.
  page = FILENAME
  if (page ~ /README\.md$/ || !sub(/^(.*\/)?docs\//, "", page)) sub(/.*\//, "", page)
  sub(/\.md$/, "", page)
  gsub(/[^A-Za-z0-9]/, "_", page)
}

/^```/ && fence != "" { fence = quoted = ""; next }
fence == "```cpp" && quoted != "" { printf "EXPECT_TRUE(is_line_of(\"%s\", R\"doc(%s)doc\"));\n", quoted, $0 > out; next }
fence == "```cpp" { print > out }
fence != "" { next }

/^```/ { fence = $0 }
/^```cpp$/ { start_test(); printf "#line %d \"%s\"\n", FNR + 1, FILENAME > out }
/^<!-- from: / { quoted = $3 }
/^<!-- given: / { start_test(); gsub(/^<!-- given: | -->$/, ""); print > out }
/^#/ { end_test() }

END { end_test() }
