# Rules that differ by a word or two, from which pairs are made. A rule replaces an earlier one only if both the thing and
# the side are the same: a prefix for invoices leaves alone their suffix, and the prefix for quotes.
things: [variable names, function names, class names, method names, argument names, function argument names, attribute names, 
         constant names, class attribute names, parameter names,
         table names, column names, branch names, file names, test names, invoice numbers, quote numbers, ticket titles,
         subject lines, sample labels, folder names, product codes, campaign names]
values: ["'tmp_'", "'_v2'", "'x'", "'_id'", "'k_'", "'_q'", "'my'", "'_old'", "'ZZ'", "'_t'", "'app_'", "'e_'", "'_io'",
         the year, your initials, an underscore, the team code]
sides:
  start:
    - "Begin {thing} with {value}."
    - "Start all {thing} with {value}."
    - "Prefix {thing} with {value}."
    - "Put {value} at the front of your {thing}."
    - "Use the prefix {value} for {thing}."
    - "Have your {thing} start with {value}."
  end:
    - "Finish {thing} with {value}."
    - "End your {thing} in {value}."
    - "Add the suffix {value} to {thing}."
    - "Put {value} at the end of all {thing}."
    - "Append {value} to {thing}."
    - "Have your {thing} end with {value}."
  inside:
    - "Include {value} somewhere in {thing}."
    - "Work {value} into all your {thing}."
  case:
    - "Write {thing} in {case}."
    - "Use {case} for all {thing}."
    - "Stick to {case} in your {thing}."
cases: [snake_case, camelCase, upper case, lower case, PascalCase, kebab-case]
