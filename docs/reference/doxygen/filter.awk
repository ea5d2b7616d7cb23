# Shows Doxygen the plain comments of a public header, which it would otherwise drop:
#   one before the namespace describes the file;
#   one after a declaration describes that;
#   any other heads the next paragraph or, if it stands alone outside a class, all up to the next heading.

function end_group() {
  if (heading != "") print "/// @}"
  heading = ""
}

/^namespace/ { in_namespace = 1 }
/^namespace.*detail \{/ { in_detail = 1 }
/^\}  \/\/ namespace.*detail/ { in_detail = 0 }
in_detail { print; next }

# Two spaces in, a comment may also be inside a function.
/^(struct|class) .*\{$/ { in_class = 1 }
/^\};/ { in_class = 0 }
/^\/\/( |$)/ || (in_class && /^  \/\/ /) {
  sub(/^ *\/\//, "")
  gsub(/ <[a-z_]+>/, " `&`")  # a standard header, which is no HTML tag
  if (/^   [^ ]/) $0 = " <br>" $0
  comment = comment "///" $0 "\n"
  next
}

comment != "" && !in_namespace { print "/// @file\n" comment }
comment != "" && in_namespace {
  end_group()
  heading = comment
  is_long = $0 == "" && !in_class
  is_in_class = in_class
  print "/// @name\n" heading "/// @{\n"
  comment = ""
  if ($0 == "") next
}
{ comment = "" }

($0 == "" && !is_long) || /^\}  \/\/ namespace/ || (is_in_class && /^(\};| private:)/) { end_group() }
# Doxygen leaves types out of groups.
heading != "" && /^struct / { note = heading; sub(/^\/\/\//, "/// @note", note); printf "///\n%s", note }
/^  [^ ]/ { sub(/;  \/\/ /, ";  ///< ") }
{ print }
