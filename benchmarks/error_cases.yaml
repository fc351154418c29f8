# Model-written results of tools. Each kind of error has three: the one that was fixed, the same error on another day,
# and another error that looks like it. `successes` are results that did not fail, though they may speak of errors.
# Those under `tuning` were read while the code was tuned.
tuning:
  errors:
    python import:
      - "Traceback (most recent call last):\n  File \"/home/ana/etl/load.py\", line 3, in <module>\n    import yaml\nModuleNotFoundError: No module named 'yaml'"
      - "==== ERRORS ====\n____ ERROR collecting tests/test_conf.py ____\nImportError while importing test module '/srv/app/tests/test_conf.py'.\ntests/test_conf.py:7: in <module>\n    from yaml import safe_load\nE   ModuleNotFoundError: No module named 'yaml'\n==== 1 error in 0.12s ===="
      - "Traceback (most recent call last):\n  File \"/home/ana/etl/load.py\", line 3, in <module>\n    import numpy\nModuleNotFoundError: No module named 'numpy'"
    python key, in JSON:
      - '{"stdout": "", "stderr": "Traceback (most recent call last):\n  File \"a.py\", line 9, in <module>\n    os.environ[name]\nKeyError: ''DATABASE_URL''\n", "returncode": 1}'
      - "starting\nTraceback (most recent call last):\n  File \"/opt/web/settings.py\", line 41, in <module>\n    url = env[key]\nKeyError: 'DATABASE_URL'\n[exit code 1]"
      - '{"stdout": "", "stderr": "Traceback (most recent call last):\n  File \"a.py\", line 9, in <module>\n    os.environ[name]\nKeyError: ''REDIS_URL''\n", "returncode": 1}'
    missing file:
      - "Traceback (most recent call last):\n  File \"run.py\", line 2, in <module>\nFileNotFoundError: [Errno 2] No such file or directory: '/tmp/build-81/config.toml'"
      - "Traceback (most recent call last):\n  File \"C:\\work\\main.py\", line 12, in <module>\nFileNotFoundError: [Errno 2] No such file or directory: 'C:\\\\work\\\\config.toml'"
      - "Traceback (most recent call last):\n  File \"run.py\", line 2, in <module>\nFileNotFoundError: [Errno 2] No such file or directory: '/tmp/build-81/sales.csv'"
    node module:
      - "node:internal/modules/cjs/loader:1080\n  throw err;\n  ^\n\nError: Cannot find module 'express'\nRequire stack:\n- /app/server.js\n    at Module._resolveFilename (node:internal/modules/cjs/loader:1077:15) {\n  code: 'MODULE_NOT_FOUND'\n}\n\nNode.js v18.17.0"
      - "node:internal/modules/cjs/loader:1148\n  throw err;\n  ^\n\nError: Cannot find module 'express'\nRequire stack:\n- /home/bo/api/src/index.js\n    at Module._load (node:internal/modules/cjs/loader:986:27) {\n  code: 'MODULE_NOT_FOUND'\n}\n\nNode.js v20.11.1"
      - "node:internal/modules/cjs/loader:1080\n  throw err;\n  ^\n\nError: Cannot find module '@babel/core'\nRequire stack:\n- /app/server.js\n    at Module._resolveFilename (node:internal/modules/cjs/loader:1077:15) {\n  code: 'MODULE_NOT_FOUND'\n}\n\nNode.js v18.17.0"
    npm script:
      - "npm ERR! Missing script: \"lint\"\nnpm ERR!\nnpm ERR! To see a list of scripts, run:\nnpm ERR!   npm run\n\nnpm ERR! A complete log of this run can be found in: /root/.npm/_logs/2026-03-01T10_02_11_120Z-debug-0.log"
      - "npm ERR! Missing script: \"lint\"\nnpm ERR!\nnpm ERR! To see a list of scripts, run:\nnpm ERR!   npm run\n\nnpm ERR! A complete log of this run can be found in: /home/bo/.npm/_logs/2026-03-09T08_44_01_007Z-debug-0.log"
      - "npm ERR! Missing script: \"deploy\"\nnpm ERR!\nnpm ERR! To see a list of scripts, run:\nnpm ERR!   npm run"
    npm registry:
      - "npm error code E404\nnpm error 404 Not Found - GET https://registry.example.com/@acme%2fui - Not found\nnpm error 404  '@acme/ui@^2.0.0' is not in this registry."
      - "npm warn deprecated inflight@1.0.6: not supported\nnpm error code E404\nnpm error 404 Not Found - GET https://registry.example.com/@acme%2fui - Not found\nnpm error 404  '@acme/ui@^2.1.3' is not in this registry."
      - "npm error code E404\nnpm error 404 Not Found - GET https://registry.example.com/left-padd - Not found\nnpm error 404  'left-padd@*' is not in this registry."
    typescript:
      - "src/db.ts(4,21): error TS7016: Could not find a declaration file for module 'pg'. '/app/node_modules/pg/lib/index.js' implicitly has an 'any' type."
      - "lib/store/pool.ts(11,8): error TS7016: Could not find a declaration file for module 'pg'. '/w/x/node_modules/pg/lib/index.js' implicitly has an 'any' type.\n\nFound 1 error."
      - "src/db.ts(4,21): error TS7016: Could not find a declaration file for module 'cors'. '/app/node_modules/cors/lib/index.js' implicitly has an 'any' type."
    rust:
      - "   Compiling shop v0.1.0 (/w/shop)\nerror[E0432]: unresolved import `serde`\n --> src/main.rs:1:5\n  |\n1 | use serde::Serialize;\n  |     ^^^^^ use of undeclared crate or module `serde`\n\nerror: could not compile `shop` (bin \"shop\") due to 1 previous error"
      - "   Compiling cli v0.4.2 (/home/bo/cli)\nerror[E0432]: unresolved import `serde`\n --> src/config.rs:14:5\n   |\n14 | use serde::Deserialize;\n   |     ^^^^^ use of undeclared crate or module `serde`\n\nerror: could not compile `cli` (lib) due to 1 previous error"
      - "   Compiling shop v0.1.0 (/w/shop)\nerror[E0432]: unresolved import `tokio`\n --> src/main.rs:1:5\n  |\n1 | use tokio::net;\n  |     ^^^^^ use of undeclared crate or module `tokio`\n\nerror: could not compile `shop` (bin \"shop\") due to 1 previous error"
    go module:
      - "main.go:6:2: no required module provides package example.com/google/uuid; to add it:\n\tgo get example.com/google/uuid\nexit status 1"
      - "internal/ids/new.go:19:2: no required module provides package example.com/google/uuid; to add it:\n\tgo get example.com/google/uuid\nexit status 1"
      - "main.go:6:2: no required module provides package example.com/spf13/cobra; to add it:\n\tgo get example.com/spf13/cobra\nexit status 1"
    go panic:
      - "panic: assignment to entry in nil map\n\ngoroutine 1 [running]:\nmain.main()\n\t/w/main.go:9 +0x2c\nexit status 2"
      - "listening\npanic: assignment to entry in nil map\n\ngoroutine 18 [running]:\nmain.count(0xc000012345)\n\t/srv/count.go:41 +0x1f4"
      - "panic: runtime error: index out of range [3] with length 3\n\ngoroutine 1 [running]:\nmain.main()\n\t/w/main.go:9 +0x2c\nexit status 2"
    java class:
      - "Exception in thread \"main\" java.lang.RuntimeException: no driver\n\tat shop.Db.open(Db.java:21)\nCaused by: java.lang.ClassNotFoundException: org.postgresql.Driver\n\tat java.base/java.net.URLClassLoader.findClass(URLClassLoader.java:445)\n\t... 3 more"
      - "Exception in thread \"worker-4\" java.lang.ClassNotFoundException: org.postgresql.Driver\n\tat java.base/java.lang.Class.forName(Class.java:375)\n\tat jobs.Nightly.run(Nightly.java:88)"
      - "Exception in thread \"main\" java.lang.RuntimeException: no driver\n\tat shop.Db.open(Db.java:21)\nCaused by: java.lang.ClassNotFoundException: com.mysql.cj.jdbc.Driver\n\t... 3 more"
    javac:
      - "src/App.java:8: error: cannot find symbol\n        List<String> names;\n        ^\n  symbol:   class List\n  location: class App\n1 error"
      - "Report.java:31: error: cannot find symbol\n    private List<Row> rows = load();\n            ^\n  symbol:   class List\n  location: class Report\n1 error"
      - "src/App.java:8: error: cannot find symbol\n        Gson gson;\n        ^\n  symbol:   class Gson\n  location: class App\n1 error"
    c header:
      - "net.c:2:10: fatal error: openssl/ssl.h: No such file or directory\n    2 | #include <openssl/ssl.h>\n      |          ^~~~~~~~~~~~~~~\ncompilation terminated.\nmake: *** [Makefile:12: net.o] Error 1"
      - "gcc -c src/tls.c\nsrc/tls.c:17:10: fatal error: openssl/ssl.h: No such file or directory\n   17 | #include <openssl/ssl.h>\ncompilation terminated."
      - "net.c:2:10: fatal error: zlib.h: No such file or directory\n    2 | #include <zlib.h>\ncompilation terminated.\nmake: *** [Makefile:12: net.o] Error 1"
    linker:
      - "/usr/bin/ld: cannot find -lpq: No such file or directory\ncollect2: error: ld returned 1 exit status"
      - "cc -o tool tool.o -lpq\n/usr/bin/ld: cannot find -lpq: No such file or directory\ncollect2: error: ld returned 1 exit status\nmake: *** [Makefile:4: tool] Error 1"
      - "/usr/bin/ld: cannot find -lcurl: No such file or directory\ncollect2: error: ld returned 1 exit status"
    shell command:
      - "bash: line 1: jq: command not found"
      - "Exit code: 127\n./scripts/release.sh: line 48: jq: command not found"
      - "bash: line 1: rg: command not found"
    shell permission:
      - "bash: ./deploy.sh: Permission denied\n[Command failed with exit code 126]"
      - "bash: /srv/tools/backup.sh: Permission denied\n[Command failed with exit code 126]"
      - "git@example.com: Permission denied (publickey).\nfatal: Could not read from remote repository.\n[Command failed with exit code 128]"
    git push:
      - "To example.com:acme/shop.git\n ! [rejected]        main -> main (fetch first)\nerror: failed to push some refs to 'example.com:acme/shop.git'\nhint: Updates were rejected because the remote contains work that you do not have."
      - "To example.com:acme/docs.git\n ! [rejected]        main -> main (fetch first)\nerror: failed to push some refs to 'example.com:acme/docs.git'"
      - "To example.com:acme/shop.git\n ! [remote rejected] main -> main (protected branch hook declined)\nerror: failed to push some refs to 'example.com:acme/shop.git'"
    docker port:
      - "docker: Error response from daemon: driver failed programming external connectivity on endpoint web (3f9a1c0e77b24d1e): Bind for 0.0.0.0:8080 failed: port is already allocated."
      - "docker: Error response from daemon: driver failed programming external connectivity on endpoint web (b71d09aa5c3e48f0): Bind for 0.0.0.0:8080 failed: port is already allocated."
      - "docker: Error response from daemon: pull access denied for web, repository does not exist or may require 'docker login'."
    postgres:
      - "ERROR:  relation \"invoices\" does not exist\nLINE 1: select * from invoices\n                      ^"
      - "psql:/tmp/q_4471.sql:3: ERROR:  relation \"invoices\" does not exist\nLINE 2: from invoices i join customers c"
      - "ERROR:  relation \"refunds\" does not exist\nLINE 1: select * from refunds\n                      ^"
    http, in JSON:
      - '{"error": {"code": "token_expired", "message": "The access token expired at 2026-03-01T10:00:00Z", "request_id": "req_8Hq2LmX91a"}}'
      - '{"error": {"code": "token_expired", "message": "The access token expired at 2026-03-08T17:31:09Z", "request_id": "req_Zp04kkT7bc"}}'
      - '{"error": {"code": "insufficient_scope", "message": "The access token lacks the scope billing.write", "request_id": "req_8Hq2LmX91a"}}'
    http status:
      - "curl: (22) The requested URL returned error: 401"
      - "  % Total    % Received\ncurl: (22) The requested URL returned error: 401"
      - "curl: (22) The requested URL returned error: 503"
    a business rule:
      - "Error: order #W4471902 cannot be cancelled because it is not pending"
      - "Error: order #W0098213 cannot be cancelled because it is not pending"
      - "Error: order #W4471902 cannot be returned because it is not delivered"
    a tool that raised:
      - "Error: ValueError('date must be in ISO format, got 03/04/2026')\n Please fix your mistakes."
      - "Error: ValueError('date must be in ISO format, got 11/12/2026')\n Please fix your mistakes."
      - "Error: ValueError('date must be in the future, got 2020-03-04')\n Please fix your mistakes."
    ruby:
      - "/usr/lib/ruby/3.1.0/kernel_require.rb:85:in `require': cannot load such file -- nokogiri (LoadError)\n\tfrom scrape.rb:1:in `<main>'"
      - "/opt/ruby/3.3.0/bundled_gems.rb:74:in `require': cannot load such file -- nokogiri (LoadError)\n\tfrom lib/feed.rb:4:in `<top (required)>'"
      - "/usr/lib/ruby/3.1.0/kernel_require.rb:85:in `require': cannot load such file -- sinatra (LoadError)\n\tfrom scrape.rb:1:in `<main>'"
    assertion:
      - "    def test_total():\n>       assert total(cart) == 42\nE       assert 40 == 42\n\ntests/test_cart.py:9: AssertionError\nFAILED tests/test_cart.py::test_total - assert 40 == 42\n==== 1 failed, 7 passed in 0.31s ===="
      - "    def test_total():\n>       assert total(cart) == 42\nE       assert 40 == 42\n\ntests/unit/test_cart.py:15: AssertionError\nFAILED tests/unit/test_cart.py::test_total - assert 40 == 42\n==== 1 failed, 12 passed in 0.52s ===="
      - "    def test_pages():\n>       assert pages(book) == 3\nE       assert 2 == 3\n\ntests/test_book.py:9: AssertionError\nFAILED tests/test_book.py::test_pages - assert 2 == 3\n==== 1 failed, 7 passed in 0.31s ===="
    colours:
      - "\e[31merror\e[0m: externally-managed-environment\n\n× This environment is externally managed"
      - "error: externally-managed-environment\n\n× This environment is externally managed\nexit code: 1"
      - "ERROR: Could not find a version that satisfies the requirement yaml (from versions: none)\nERROR: No matching distribution found for yaml"
    dotnet:
      - "  Determining projects to restore...\n/w/Api/Program.cs(3,7): error CS0246: The type or namespace name 'Newtonsoft' could not be found (are you missing a using directive or an assembly reference?) [/w/Api/Api.csproj]\n\nBuild FAILED."
      - "C:\\src\\Jobs\\Sync.cs(11,7): error CS0246: The type or namespace name 'Newtonsoft' could not be found (are you missing a using directive or an assembly reference?) [C:\\src\\Jobs\\Jobs.csproj]\n\nBuild FAILED."
      - "/w/Api/Program.cs(3,7): error CS0246: The type or namespace name 'Dapper' could not be found (are you missing a using directive or an assembly reference?) [/w/Api/Api.csproj]\n\nBuild FAILED."
    php:
      - "PHP Fatal error:  Uncaught Error: Class \"GuzzleHttp\\Client\" not found in /var/www/sync.php:5\nStack trace:\n#0 {main}"
      - "PHP Fatal error:  Uncaught Error: Class \"GuzzleHttp\\Client\" not found in /home/bo/site/src/Feed.php:72\nStack trace:\n#0 /home/bo/site/index.php(9): Feed->pull()"
      - "PHP Fatal error:  Uncaught Error: Class \"Monolog\\Logger\" not found in /var/www/sync.php:5\nStack trace:\n#0 {main}"
    r:
      - "Error in library(ggplot2) : there is no package called ‘ggplot2’\nExecution halted"
      - "Loading data\nError in library(ggplot2) : there is no package called ‘ggplot2’\nCalls: source -> withVisible -> eval\nExecution halted"
      - "Error in library(dplyr) : there is no package called ‘dplyr’\nExecution halted"
    perl:
      - "Can't locate JSON.pm in @INC (you may need to install the JSON module) (@INC contains: /etc/perl /usr/share/perl5) at conv.pl line 3.\nBEGIN failed--compilation aborted at conv.pl line 3.\nexit code: 2"
      - "Can't locate JSON.pm in @INC (you may need to install the JSON module) (@INC contains: /usr/local/lib/perl5) at bin/report.pl line 12.\nBEGIN failed--compilation aborted at bin/report.pl line 12.\nexit code: 2"
      - "Can't locate DBI.pm in @INC (you may need to install the DBI module) (@INC contains: /etc/perl /usr/share/perl5) at conv.pl line 3.\nBEGIN failed--compilation aborted at conv.pl line 3.\nexit code: 2"
    elixir:
      - "** (Mix) Can't continue due to errors on dependencies\nProcess exited with code 1"
      - "Unchecked dependencies for environment test:\n* jason (Hex package)\n** (Mix) Can't continue due to errors on dependencies\nProcess exited with code 1"
      - "** (Mix) The task \"ecto.migrate\" could not be found\nProcess exited with code 1"
    maven:
      - "[INFO] Building shop 1.0\n[INFO] BUILD FAILURE\n[ERROR] Failed to execute goal org.apache.maven.plugins:maven-compiler-plugin:3.11.0:compile (default-compile) on project shop: Fatal error compiling: invalid target release: 21 -> [Help 1]"
      - "[INFO] Building billing 2.3\n[INFO] BUILD FAILURE\n[ERROR] Failed to execute goal org.apache.maven.plugins:maven-compiler-plugin:3.13.0:compile (default-compile) on project billing: Fatal error compiling: invalid target release: 21 -> [Help 1]"
      - "[INFO] Building shop 1.0\n[INFO] BUILD FAILURE\n[ERROR] Failed to execute goal on project shop: Could not resolve dependencies for project com.acme:shop:jar:1.0"
    gradle:
      - "FAILURE: Build failed with an exception.\n\n* What went wrong:\nSDK location not found. Define a valid SDK location with an ANDROID_HOME environment variable.\n\nBUILD FAILED in 3s"
      - "Starting a Gradle Daemon\n\nFAILURE: Build failed with an exception.\n\n* What went wrong:\nSDK location not found. Define a valid SDK location with an ANDROID_HOME environment variable.\n\nBUILD FAILED in 41s"
      - "FAILURE: Build failed with an exception.\n\n* What went wrong:\nTask 'asemble' not found in root project 'app'.\n\nBUILD FAILED in 1s"
    terraform:
      - "╷\n│ Error: Inconsistent dependency lock file\n│\n│ The following dependency selections are inconsistent:\n╵\nexit status 1"
      - "Acquiring state lock.\n╷\n│ Error: Inconsistent dependency lock file\n│\n│ The following dependency selections are inconsistent:\n╵\nexit status 1"
      - "╷\n│ Error: Error acquiring the state lock\n│\n│ Lock Info: ID: 5f1c9a7e-2b\n╵\nexit status 1"
    kubectl:
      - "Error from server (Forbidden): pods \"web-7d9f8b6c5-x2k4p\" is forbidden: User \"ci\" cannot get resource \"pods/log\" in the namespace \"prod\""
      - "Error from server (Forbidden): pods \"web-5c4b7f9d8-q8z1m\" is forbidden: User \"ci\" cannot get resource \"pods/log\" in the namespace \"prod\""
      - "Error from server (NotFound): pods \"web-7d9f8b6c5-x2k4p\" not found"
    aws:
      - "An error occurred (ExpiredToken) when calling the ListObjectsV2 operation: The provided token has expired.\n<returncode>254</returncode>"
      - "\nAn error occurred (ExpiredToken) when calling the ListObjectsV2 operation: The provided token has expired.\n<returncode>254</returncode>"
      - "An error occurred (NoSuchBucket) when calling the ListObjectsV2 operation: The specified bucket does not exist\n<returncode>254</returncode>"
    apt:
      - "Reading package lists...\nE: Unable to locate package libvips-dev"
      - "Reading package lists...\nBuilding dependency tree...\nE: Unable to locate package libvips-dev"
      - "E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 4417 (apt)"
    mysql:
      - "ERROR 1045 (28000): Access denied for user 'app'@'localhost' (using password: NO)"
      - '{"exitCode": 1, "output": "ERROR 1045 (28000): Access denied for user ''app''@''localhost'' (using password: NO)\n"}'
      - "ERROR 1049 (42000): Unknown database 'shop'"
    sqlite:
      - "Traceback (most recent call last):\n  File \"q.py\", line 4, in <module>\nsqlite3.OperationalError: no such column: total_cents"
      - "Traceback (most recent call last):\n  File \"/srv/rep/daily.py\", line 88, in rows\n    cur.execute(sql)\nsqlite3.OperationalError: no such column: total_cents"
      - "Traceback (most recent call last):\n  File \"q.py\", line 4, in <module>\nsqlite3.OperationalError: database is locked"
    cuda:
      - "Traceback (most recent call last):\n  File \"train.py\", line 71\ntorch.OutOfMemoryError: CUDA out of memory. Tried to allocate 512.00 MiB. GPU 0 has a total capacity of 23.6 GiB"
      - "epoch 3\nTraceback (most recent call last):\n  File \"tune.py\", line 140\ntorch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.50 GiB. GPU 1 has a total capacity of 79.1 GiB"
      - "Traceback (most recent call last):\n  File \"train.py\", line 71\nRuntimeError: CUDA error: device-side assert triggered"
    node port:
      - "node:events:495\n      throw er;\n      ^\nError: listen EADDRINUSE: address already in use :::3000\n    at Server.setupListenHandle (node:net:1817:16)"
      - "> dev\n> node app.js\n\nError: listen EADDRINUSE: address already in use :::5173\n    at Server.setupListenHandle (node:net:1872:16)"
      - "Error: connect ECONNREFUSED 127.0.0.1:3000\n    at TCPConnectWrap.afterConnect (node:net:1555:16)"
    jest:
      - "FAIL src/cart.test.js\n  ● Test suite failed to run\n\n    SyntaxError: Cannot use import statement outside a module\n\n      at Runtime.createScriptFromCode (node_modules/jest-runtime/build/index.js:1505:14)\nTests:       0 total"
      - "FAIL lib/__tests__/user.test.js\n  ● Test suite failed to run\n\n    SyntaxError: Cannot use import statement outside a module\n\nTests:       0 total"
      - "FAIL src/cart.test.js\n  ● Test suite failed to run\n\n    ReferenceError: TextEncoder is not defined\n\nTests:       0 total"
    cmake:
      - "-- The C compiler identification is GNU 12.2.0\nCMake Error at CMakeLists.txt:9 (find_package):\n  Could not find a package configuration file provided by \"fmt\"\n-- Configuring incomplete, errors occurred!\nExit code 1"
      - "CMake Error at src/CMakeLists.txt:31 (find_package):\n  Could not find a package configuration file provided by \"fmt\"\n-- Configuring incomplete, errors occurred!\nExit code 1"
      - "CMake Error at CMakeLists.txt:9 (find_package):\n  Could not find a package configuration file provided by \"Boost\"\n-- Configuring incomplete, errors occurred!\nExit code 1"
    shared library:
      - "./render: error while loading shared libraries: libGL.so.1: cannot open shared object file: No such file or directory"
      - "/opt/bin/render: error while loading shared libraries: libGL.so.1: cannot open shared object file: No such file or directory"
      - "./render: error while loading shared libraries: libssl.so.3: cannot open shared object file: No such file or directory"
    git identity:
      - "Author identity unknown\n\n*** Please tell me who you are.\n\nfatal: unable to auto-detect email address (got 'root@4be1c09a77f2.(none)')"
      - "Author identity unknown\n\n*** Please tell me who you are.\n\nfatal: unable to auto-detect email address (got 'root@9d03ab5512ce.(none)')"
      - "fatal: not a git repository (or any of the parent directories): .git"
    powershell:
      - "pnpm : The term 'pnpm' is not recognized as the name of a cmdlet, function, script file, or operable program.\nAt line:1 char:1\nExit Code: 1"
      - "pnpm : The term 'pnpm' is not recognized as the name of a cmdlet, function, script file, or operable program.\nAt C:\\ci\\build.ps1:14 char:3\nExit Code: 1"
      - "cargo : The term 'cargo' is not recognized as the name of a cmdlet, function, script file, or operable program.\nAt line:1 char:1\nExit Code: 1"
    graphql:
      - '{"data": null, "errors": [{"message": "Cannot query field \"fullName\" on type \"User\".", "locations": [{"line": 2, "column": 5}]}]}'
      - '{"errors": [{"message": "Cannot query field \"fullName\" on type \"User\".", "locations": [{"line": 9, "column": 11}]}]}'
      - '{"data": null, "errors": [{"message": "Cannot query field \"avatar\" on type \"User\".", "locations": [{"line": 2, "column": 5}]}]}'
    chat service:
      - '{"ok": false, "error": "not_in_channel"}'
      - '{"ok": false, "error": "not_in_channel", "warning": "missing_charset"}'
      - '{"ok": false, "error": "channel_not_found"}'
    marked, rate limit:
      - "Too many requests for workspace ws_81Kd02. Retry after 30 seconds."
      - "Too many requests for workspace ws_Qm774z. Retry after 12 seconds."
      - "Workspace ws_81Kd02 is archived."
    marked, in German:
      - "Die Rechnung RE-2026-0412 ist bereits gebucht und kann nicht geändert werden."
      - "Die Rechnung RE-2026-0977 ist bereits gebucht und kann nicht geändert werden."
      - "Die Rechnung RE-2026-0412 wurde nicht gefunden."
  successes:
    - "==== 14 passed in 0.41s ===="
    - "test result: ok. 9 passed; 0 failed; 0 ignored"
    - '{"stdout": "Traceback (most recent call last):\nValueError: old\n", "stderr": "", "exit_code": 0}'
    - '{"ok": true, "error": null, "errors": [], "items": [{"id": 4, "status": "failed"}]}'
    - "try:\n    import yaml\nexcept ImportError:\n    raise SystemExit('error: no yaml')\n"
    - "errors.py\nerror_pages\nREADME.md"
    - "app.log:88:ERROR: disk full\nexit code: 0"
    - "Build succeeded.\n    0 Warning(s)\n    0 Error(s)"
    - "npm warn deprecated glob@7.2.3\nadded 212 packages in 4s"
    - "Error handling\n==============\nThe client retries twice.\nIt then gives up.\nThe command returns exit code 2 on bad input.\nSee the list.\nIt is long.\nThe end."
    - "src/a.py:12:    raise ValueError(\"bad\")\nsrc/b.py:40:    except KeyError:"
    - "class Reply(TypedDict):\n    value: int\n    error: str | None\n"
    - "Apply complete! Resources: 2 added, 0 changed, 0 destroyed."
    - "Tests:       18 passed, 18 total\nTime:        2.1 s"
    - "[INFO] Tests run: 12, Failures: 0, Errors: 0, Skipped: 0\n[INFO] BUILD SUCCESS"
    - "a41f9c2 Fix error: handle empty input\n77be01d Add retries"
    - '{"issues": [{"title": "TypeError: x is undefined", "state": "open"}]}'
    - "NAME   READY   STATUS   RESTARTS\nweb-1  0/1     Error    3"
    - "<returncode>0</returncode>\n<output>\nERROR old line of a log\n</output>"
    - "2026-03-01 10:02:11 ERROR worker: timeout\n2026-03-01 10:02:15 INFO worker: ok"
    - "Success: no issues found in 41 source files"
    - "if err != nil {\n\treturn fmt.Errorf(\"open: %w\", err)\n}"
    - "warning: unused variable: `x`\n    Finished dev profile in 0.8s"
    - "Raises:\n    ValueError: If the list is empty."
# These are of other tools. The same model wrote them after the code, and the code was not changed to suit them.
held out:
  errors:
    swift:
      - "Building for debugging...\n/w/Sources/App/main.swift:2:8: error: no such module 'Vapor'\nimport Vapor\n       ^"
      - "/Users/bo/api/Sources/Run/routes.swift:1:8: error: no such module 'Vapor'\nimport Vapor\n       ^"
      - "/w/Sources/App/main.swift:2:8: error: no such module 'Alamofire'\nimport Alamofire\n       ^"
    kotlin:
      - "e: file:///w/src/Main.kt:4:12 Unresolved reference: coroutines\n\nFAILURE: Build failed with an exception.\nBUILD FAILED in 6s"
      - "e: file:///home/bo/app/src/Sync.kt:19:3 Unresolved reference: coroutines\n\nFAILURE: Build failed with an exception.\nBUILD FAILED in 14s"
      - "e: file:///w/src/Main.kt:4:12 Unresolved reference: serialization\n\nFAILURE: Build failed with an exception.\nBUILD FAILED in 6s"
    haskell:
      - "app/Main.hs:3:1: error:\n    Could not find module ‘Data.Aeson’\n  |\n3 | import Data.Aeson"
      - "src/Api/Types.hs:14:1: error:\n    Could not find module ‘Data.Aeson’\n   |\n14 | import Data.Aeson (FromJSON)"
      - "app/Main.hs:3:1: error:\n    Could not find module ‘Data.Vector’\n  |\n3 | import Data.Vector"
    lua:
      - "lua: init.lua:1: module 'socket' not found:\n\tno field package.preload['socket']\nstack traceback:\n\t[C]: in function 'require'\nexit status 1"
      - "lua: tools/ping.lua:12: module 'socket' not found:\n\tno field package.preload['socket']\nstack traceback:\n\t[C]: in function 'require'\nexit status 1"
      - "lua: init.lua:1: module 'lfs' not found:\n\tno field package.preload['lfs']\nstack traceback:\nexit status 1"
    julia:
      - "ERROR: LoadError: ArgumentError: Package CSV not found in current path.\nStacktrace:\n [1] macro expansion\n   @ ./loading.jl:1772"
      - "ERROR: LoadError: ArgumentError: Package CSV not found in current path.\nStacktrace:\n [1] require(into::Module)\n   @ Base ./loading.jl:1746"
      - "ERROR: LoadError: ArgumentError: Package Plots not found in current path.\nStacktrace:\n [1] macro expansion"
    latex:
      - "(./paper.tex\n! LaTeX Error: File `tikz.sty' not found.\nl.4 \\usepackage\n! Emergency stop.\nexit code 1"
      - "(./slides/talk.tex\n! LaTeX Error: File `tikz.sty' not found.\nl.17 \\usetheme\n! Emergency stop.\nexit code 1"
      - "(./paper.tex\n! LaTeX Error: File `minted.sty' not found.\nl.4 \\usepackage\n! Emergency stop.\nexit code 1"
    django:
      - "Traceback (most recent call last):\n  File \"manage.py\", line 22\ndjango.core.exceptions.ImproperlyConfigured: The SECRET_KEY setting must not be empty."
      - "Watching for file changes\nTraceback (most recent call last):\n  File \"/srv/b/wsgi.py\", line 9, in <module>\n    app = get_wsgi_application()\ndjango.core.exceptions.ImproperlyConfigured: The SECRET_KEY setting must not be empty."
      - "Traceback (most recent call last):\n  File \"manage.py\", line 22\ndjango.core.exceptions.ImproperlyConfigured: Error loading psycopg2 or psycopg module"
    rails:
      - "rails aborted!\nActiveRecord::PendingMigrationError: Migrations are pending. To resolve this issue, run bin/rails db:migrate\n/w/config/environment.rb:5:in `<main>'"
      - "rails aborted!\nActiveRecord::PendingMigrationError: Migrations are pending. To resolve this issue, run bin/rails db:migrate\n/srv/shop/test/test_helper.rb:3:in `<main>'"
      - "rails aborted!\nActiveRecord::NoDatabaseError: We could not find your database: shop_test\n/w/config/environment.rb:5:in `<main>'"
    poetry:
      - '{"exit_code": 1, "stdout": "Installing dependencies from lock file\n", "stderr": "pyproject.toml changed significantly since poetry.lock was last generated. Run `poetry lock` to fix the lock file.\n"}'
      - '{"exit_code": 1, "stdout": "Installing dependencies from lock file\n", "stderr": "\npyproject.toml changed significantly since poetry.lock was last generated. Run `poetry lock` to fix the lock file.\n"}'
      - '{"exit_code": 1, "stdout": "Installing dependencies from lock file\n", "stderr": "The current project supports Python >=3.12, and this is 3.9\n"}'
    webpack:
      - "ERROR in ./src/App.js 3:0-26\nModule not found: Error: Can't resolve 'axios' in '/w/src'\n\nwebpack 5.90.0 compiled with 1 error in 812 ms"
      - "ERROR in ./client/api/http.js 1:0-26\nModule not found: Error: Can't resolve 'axios' in '/home/bo/client/api'\n\nwebpack 5.91.0 compiled with 1 error in 2204 ms"
      - "ERROR in ./src/App.js 3:0-26\nModule not found: Error: Can't resolve 'dayjs' in '/w/src'\n\nwebpack 5.90.0 compiled with 1 error in 812 ms"
    playwright:
      - "Error: browserType.launch: Executable doesn't exist at /root/.cache/ms-playwright/chromium-1105/chrome-linux/chrome"
      - "Running 4 tests\nError: browserType.launch: Executable doesn't exist at /home/bo/.cache/ms-playwright/chromium-1140/chrome-linux/chrome"
      - "Error: page.goto: net::ERR_CONNECTION_REFUSED at http://localhost:3000/"
    helm:
      - "Error: INSTALLATION FAILED: cannot re-use a name that is still in use"
      - "WARNING: Kubernetes configuration file is group-readable.\nError: INSTALLATION FAILED: cannot re-use a name that is still in use"
      - "Error: INSTALLATION FAILED: Kubernetes cluster unreachable"
    ansible:
      - "TASK [install nginx] ****\nfatal: [web1]: FAILED! => {\"msg\": \"Missing sudo password\"}"
      - "TASK [restart app] ****\nfatal: [web2]: FAILED! => {\"msg\": \"Missing sudo password\"}"
      - "TASK [install nginx] ****\nfatal: [web1]: UNREACHABLE! => {\"msg\": \"Failed to connect to the host via ssh\"}"
    docker daemon:
      - "Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?"
      - "Cannot connect to the Docker daemon at unix:///home/bo/.docker/run/docker.sock. Is the docker daemon running?"
      - "permission denied while trying to connect to the Docker daemon socket at unix:///var/run/docker.sock"
    ssh:
      - "Host key verification failed.\nfatal: Could not read from remote repository."
      - "Cloning into 'docs'...\nHost key verification failed.\nfatal: Could not read from remote repository."
      - "ERROR: Repository not found.\nfatal: Could not read from remote repository."
    git lock:
      - "fatal: Unable to create '/w/shop/.git/index.lock': File exists.\n\nAnother git process seems to be running."
      - "fatal: Unable to create '/home/bo/docs/.git/index.lock': File exists.\n\nAnother git process seems to be running."
      - "fatal: detected dubious ownership in repository at '/w/shop'"
    redis:
      - "(error) NOAUTH Authentication required.\nexit code: 1"
      - "(error) NOAUTH Authentication required.\n\nCommand exited with status 1"
      - "(error) WRONGTYPE Operation against a key holding the wrong kind of value\nexit code: 1"
    oracle:
      - "ERROR at line 1:\nORA-01017: invalid username/password; logon denied"
      - "ERROR at line 6:\nORA-01017: invalid username/password; logon denied"
      - "ERROR at line 1:\nORA-00942: table or view does not exist"
    pydantic:
      - "Traceback (most recent call last):\n  File \"app.py\", line 8\npydantic_core.ValidationError: 1 validation error for Settings\nredis_url\n  Field required [type=missing]"
      - "Traceback (most recent call last):\n  File \"/srv/worker.py\", line 31\npydantic_core.ValidationError: 1 validation error for Settings\nredis_url\n  Field required [type=missing]"
      - "Traceback (most recent call last):\n  File \"app.py\", line 8\npydantic_core.ValidationError: 1 validation error for Settings\nport\n  Input should be a valid integer [type=int_parsing]"
    encoding:
      - "Traceback (most recent call last):\n  File \"a.py\", line 3\nUnicodeDecodeError: 'utf-8' codec can't decode byte 0xe9 in position 1043: invalid continuation byte"
      - "Traceback (most recent call last):\n  File \"/w/imp.py\", line 60\nUnicodeDecodeError: 'utf-8' codec can't decode byte 0xf1 in position 77: invalid continuation byte"
      - "Traceback (most recent call last):\n  File \"a.py\", line 3\nUnicodeEncodeError: 'ascii' codec can't encode character in position 4: ordinal not in range(128)"
    disk:
      - "tar: backup/a.sql: Cannot write: No space left on device\ntar: Exiting with failure status due to previous errors\nexit code 2"
      - "tar: media/2026/b.mp4: Cannot write: No space left on device\ntar: Exiting with failure status due to previous errors\nexit code 2"
      - "gzip: stdin: not in gzip format\ntar: Child returned status 1\ntar: Error is not recoverable: exiting now\nexit code 2"
    rest:
      - '{"status_code": 422, "body": {"detail": [{"loc": ["body", "currency"], "msg": "Field required"}]}}'
      - '{"status_code": 422, "body": {"detail": [{"loc": ["body", "currency"], "msg": "Field required"}]}, "elapsed": 0.2}'
      - '{"status_code": 422, "body": {"detail": [{"loc": ["body", "email"], "msg": "Field required"}]}}'
    json-rpc:
      - '{"jsonrpc": "2.0", "id": 7, "error": {"code": -32602, "message": "Unknown tool: create_ticket"}}'
      - '{"jsonrpc": "2.0", "id": 912, "error": {"code": -32602, "message": "Unknown tool: create_ticket"}}'
      - '{"jsonrpc": "2.0", "id": 7, "error": {"code": -32602, "message": "Unknown tool: close_ticket"}}'
    marked, in Japanese:
      - "注文 88213 は発送済みのため変更できません。"
      - "注文 90417 は発送済みのため変更できません。"
      - "注文 88213 が見つかりません。"
  successes:
    - "PLAY RECAP ****\nweb1 : ok=6 changed=2 unreachable=0 failed=0"
    - "webpack 5.90.0 compiled successfully in 640 ms"
    - "12 examples, 0 failures"
    - '{"status_code": 200, "body": {"error_rate": 0.02}}'
    - "export function parse(text) {\n  if (!text) throw new Error('empty');\n}"
    - "messages:\n  saved: Saved.\nerror: Something went wrong.\n"
    - "CONTAINER ID   STATUS\n4be1c09a77f2   Exited (1) 2 hours ago"
    - "The answer: this happens with\nTypeError: cannot unpack non-iterable NoneType object\nwhen a function returns nothing."
    - "On branch main\nnothing to commit, working tree clean"
    - "Deleted 0 rows."
    - "Process finished with exit code 0"
    - "diff --git a/a.py b/a.py\n-    raise KeyError(name)\n+    return None"
