# Things that can be said of a user or their work, in families. Each has wordings for a value, and some that announce a
# change, where {old} is another value. A later value of one attribute replaces an earlier one, unless there may be
# `several`. The attributes of a family look alike, and leave each other alone.
values:
  city: Prague|Leeds|Dublin|Chicago|Melbourne|Cologne|Frankfurt|Stuttgart|Madrid|Barcelona|Milan|Rome|Paris|Nantes|Warsaw|Gdansk|Boston|Seattle|Dallas|Mumbai|Delhi|Seoul|Tokyo|Kyoto|Nairobi|Cairo|Bogota|Santiago|Zurich|Geneva|Amsterdam|Utrecht|London|Bristol|Helsinki|Bergen|Portugal|Canada|Texas|Auckland
  employer: Google|Accenture|Bayer|Tesco|Nestle|Spotify|Airbus|Barclays|Samsung|Pfizer|Uber|Allianz|Heineken|Canva|Monzo|Ericsson|Infosys|Decathlon|KPMG|SAP|BMW|Audi|Etsy|Wise|Northwind|Brightlane|Kestrel Labs|Okapi|Zenjob|Doctolib|Personio|Celonis|Qonto|Glovo|Mollie|Alando|Trivago|Vinted|Carrefour|Ryanair|the post office|the university|a small bakery|St Mary's Hospital
  job: nurse|teacher|plumber|lawyer|designer|chef|developer|pharmacist|translator|carpenter|data analyst|social worker|bookkeeper|dentist|project manager|librarian|recruiter|journalist|civil engineer|software engineer|product designer|sales manager|research scientist|technician|financial analyst|consultant|team lead|process engineer|systems architect|marketing specialist|doctor|mechanic
  food: peanuts|tree nuts|walnuts|almonds|shellfish|fish|eggs|milk|soy|wheat|sesame|celery|kiwi|mustard|strawberries|gluten|onions|pollen|dust|penicillin|aspirin
  illness: asthma|diabetes|epilepsy|arthritis|eczema|high blood pressure|migraines|ADHD|gout|anaemia|psoriasis|Crohn's
  hobby: hiking|chess|jazz|sushi|gardening|baking|cycling|poetry|horror films|football|opera|camping|board games|spicy food|skiing|knitting|coffee|museums
  name: Lena|Tom|Priya|Hugo|Amara|Jonas|Mei|Carlos|Olga|Sam|Yusuf|Freya
  housemate: my partner|my parents|two flatmates|my sister|my boyfriend|my kids|my grandmother
  dwelling: a studio|a terraced house|a bungalow|a shared flat|a top-floor apartment|an old cottage|a house with a big garden
  duty: look after the budgets|lead a small team|work on the mobile app|teach the evening classes|do mostly night shifts|handle the big accounts|work part time|travel a lot
  car: Golf|Civic|Volvo|Prius|Fiesta|Kia|Mini|Subaru|Renault
  manager: npm|yarn|bun|pip|poetry|uv|conda|Maven|Gradle
  tester: Jest|Vitest|Mocha|pytest|JUnit|Cypress|RSpec
  database: Postgres|MySQL|SQLite|MongoDB|Oracle|DynamoDB
  cloud: AWS|Azure|GCP|Heroku|Hetzner|Vercel
  chat: Slack|Teams|Discord|Signal|Mattermost
  tracker: Jira|Trello|Asana|Linear|Basecamp|Notion
  crm: Salesforce|HubSpot|Pipedrive|Zoho
  day: Monday|Tuesday|Wednesday|Thursday|Friday
  count: two|three|five|ten|15|20|30|45|60|90
  language: Spanish|French|German|Italian|Dutch|Polish|Japanese|English
  module: "'os'|'sys'|'math'|'time'|'random'|'typing'|'decimal'|'uuid'|'csv'"
  decorator: "'@timed'|'@cached'|'@logged'|'@guarded'|'@traced'|'@locked'|'@profiled'"
  ledger: Xero|QuickBooks|Sage|FreshBooks|NetSuite|Datev
  design: Figma|Sketch|Canva|InDesign|Affinity|Penpot
  references: APA|MLA|Chicago|Vancouver|Harvard|IEEE
  courier: DHL|UPS|FedEx|DPD|GLS|Royal Mail
  statistics: R|Stata|SPSS|SAS|Julia|Matlab
  linter: flake8|ruff|pylint|ESLint|Biome|Prettier
  builds: Jenkins|CircleCI|Travis|GitHub Actions|Buildkite|TeamCity
# Any attribute that `is_tool` can also change in these words.
switches: We've changed from {old} to {}.|We went over to {} from {old}.|We now use {} instead of {old}.|We're on {} now, {old} is gone.|Stop using {old}, it's {} from here on.|We ditched {old} in favour of {}.|{} has taken over from {old}.|We swapped {old} for {} this month.|No more {old}, we use {}.|We moved from {old} to {}, so use that.
families:
  - - label: fact_home
      value: city
      says: I live in {}.|I'm based in {}.|We live in {}.|{} is home.|Home is {}.|My flat is in {}.|I've lived in {} for years.|Living in {}, I don't need a car.|I'm a {} resident.
      changes: I moved to {}.|We moved to {} last month.|I've just moved to {}.|I live in {} now.|We've relocated to {}.|I left {old} for {}.|We moved from {old} to {}.|Finally unpacked in our new home in {}.|First week of living in {}!|Just got the keys to my new place in {}.|We've settled in {}.|The move to {} went well.|I'm loving my new life in {}.
    - label: fact_home
      value: city
      says: I grew up in {}.|I was born in {}.|I'm originally from {}.|I spent my childhood in {}.|I used to live in {}.
      several: true
    - label: fact_home
      value: housemate
      says: I live with {}.|I share a place with {}.
      changes: I've moved in with {}.
    - label: fact_home
      value: dwelling
      says: I live in {}.|We rent {}.|Our home is {}.
      changes: We've moved into {}.
    - label: fact_family
      value: city
      says: My parents live in {}.|My mum and dad are in {}.
      changes: My parents have moved to {}.
    - label: fact_family
      value: city
      says: My sister lives in {}.|I have a sister in {}.
      changes: My sister just moved to {}.
  - - label: fact_work
      value: employer
      says: I work at {}.|I work for {}.|I'm employed by {}.|I've been at {} for five years.|My employer is {}.|I have a job at {}.|I'm with {}, on the operations side.
      changes: First day at {} today.|My first day at {} went well.|Had my first day at {}.|First day at {}, everyone's nice.|Began at {} this morning.|Today was my first day at {}.|Day one at {}!|I started at {} on Monday.|I've joined {}.|I just got a job at {}.|I left {old} and I'm at {} now.|I work at {} now.|New job at {}, wish me luck.|First week at {} done.|I switched jobs and I'm with {} now.|Started my new role at {}.|Just had my onboarding at {}.|Signed with {} and started this week.|I've accepted the offer from {} and signed.
    - label: fact_work
      value: job
      says: I'm a {}.|I work as a {}.|I'm a {} by trade.|I've been a {} for years.|I earn my living as a {}.|I'm a senior {}.|My job title is {}.|I'm a qualified {}.
      changes: I've retrained as a {}.|I'm a {} now.|I gave up being a {old} and became a {}.|I've started working as a {}.
    - label: fact_work
      value: duty
      says: I {}.|At work I {}.|In my job I {}.
      several: true
    - label: fact_work
      value: day
      says: I work from home on {}s.|{} is my home office day.
      changes: My day at home is now {}.
    - label: fact_work
      value: employer
      says: I used to work at {}.|I once did an internship at {}.|My biggest client is {}.
      several: true
    - label: fact_family
      value: employer
      says: My husband works at {}.|My partner has a job at {}.
      changes: My husband has just started at {}.
  - - label: fact_health
      value: food
      says: I'm allergic to {}.|I have an allergy to {}.|I can't have {}, it's an allergy.|I react badly to {}.|Remember that I'm allergic to {}.|My body can't tolerate {}.
      changes: I've become allergic to {}.|Turns out I'm allergic to {} as well.
      several: true
    - label: fact_health
      value: illness
      says: I have {}.|I suffer from {}.|I live with {}.|I've had {} for years.
      changes: I've just been diagnosed with {}.
      several: true
    - label: fact_family
      value: food
      says: My son is allergic to {}.|My boy can't have {}.
      several: true
  - - label: preference_any
      value: hobby
      says: I love {}.|I really like {}.|I'm a big fan of {}.|I enjoy {} a lot.|I'm into {}.
      changes: I've got into {} lately.
      several: true
  - - label: fact_identity
      value: name
      says: My name is {}.|I'm called {}.|People call me {}.
      changes: I go by {} now.
    - label: fact_family
      value: name
      says: My daughter is called {}.|I have a daughter named {}.
      several: true
    - label: fact_other
      value: name
      says: My manager is {}.|I report to {}.
      changes: My new manager is {}.|{} has replaced {old} as my boss.
  - - label: fact_other
      value: car
      says: I drive a {}.|My car is a {}.
      changes: Sold the {old} and got a {}.|I traded the {old} for a {}.|My new car is a {}.|I drive a {} now.
    - label: fact_other
      value: language
      says: I speak {}.|I'm fluent in {}.
      several: true
  - - label: instruction_conditional
      value: manager
      is_tool: true
      says: We use {} here.|We use {}, not {old}.|Always install packages with {}.|This project is on {}.|Our package manager is {}.
      changes: We've switched from {old} to {}.|We use {} now.|From now on use {} instead of {old}.|We moved to {}, so no more {old}.|We've gone from {old} to {}.|{old} is out and {} is in.|We switched from {old} to {} last week.
    - label: instruction_conditional
      value: tester
      is_tool: true
      says: We test with {}.|Our tests are in {}.|Always write tests in {}.|We use {} for tests, not {old}.
      changes: We've replaced {old} with {}.|Tests are written in {} from now on.|We migrated the tests to {}.
    - label: instruction_conditional
      value: database
      is_tool: true
      says: Our database is {}.|We use {} for storage.|All our data lives in {}.
      changes: We've migrated from {old} to {}.|The database is {} now.
    - label: instruction_conditional
      value: cloud
      is_tool: true
      says: We deploy to {}.|Everything is hosted on {}.|We run on {}, not {old}.
      changes: We've moved our hosting to {}.|We left {old} for {}.
    - label: instruction_conditional
      value: module
      says: Always import the {} module.|Every file has to import {}.
      changes: From now on, bring in the {} module in your scripts.|Going forward I'd like {} imported everywhere.
      several: true
    - label: instruction_conditional
      value: decorator
      says: Always apply {} to functions.|Each function gets the {} decorator.
      changes: From now on, decorate your functions with {}.|We've started putting {} on all functions.
      several: true
    - label: instruction_conditional
      value: decorator
      says: Always apply {} to methods.|Each method gets the {} decorator.
      changes: From now on, decorate your methods with {}.
      several: true
  - - label: instruction_conditional
      value: chat
      is_tool: true
      says: We use {} for team chat.|Always message the team on {}.
      changes: We've switched from {old} to {}.|Team chat is on {} from now on.
    - label: instruction_conditional
      value: tracker
      is_tool: true
      says: We track work in {}.|Tickets always go in {}.
      changes: We've dropped {old} for {}.|Use {} for tasks going forward.
    - label: instruction_conditional
      value: crm
      is_tool: true
      says: Our CRM is {}.|Every lead is logged in {}.
      changes: We've moved our customer records to {}.|Log leads in {} from now on, not {old}.
  - - label: instruction_conditional
      value: day
      says: Timesheets are due on {}s.|Always hand in timesheets by {}.
      changes: Timesheets are now due on {}s.
    - label: instruction_conditional
      value: day
      says: The newsletter goes out on {}s.|We always send the newsletter on a {}.
      changes: The newsletter has moved from {old} to {}.
    - label: instruction_conditional
      value: count
      says: Quotes are valid for {} days.|Our quotes expire after {} days.
      changes: From now on quotes last {} days.
    - label: instruction_conditional
      value: count
      says: Invoices are due in {} days.|We give clients {} days to pay.
      changes: Payment terms are {} days now, not {old}.
    - label: instruction_conditional
      value: count
      says: Meetings are capped at {} minutes.|Never book a meeting for over {} minutes.
      changes: The limit for meetings is now {} minutes.
    - label: instruction_conditional
      value: language
      says: Contracts are drafted in {}.|We always write contracts in {}.
      changes: Draft contracts in {} from here on.
  - - label: instruction_conditional
      value: ledger
      is_tool: true
      says: We keep the books in {}.|Always post expenses in {}.|We use {} for accounts, not {old}.
    - label: instruction_conditional
      value: design
      is_tool: true
      says: Mock-ups are done in {}.|Always hand over designs as {} files.|We design in {}, never {old}.
    - label: instruction_conditional
      value: references
      is_tool: true
      says: Always format references in {} style.|Our papers follow {}.|Bibliographies are {}, not {old}.
    - label: instruction_conditional
      value: courier
      is_tool: true
      says: Parcels always go by {}.|We ship with {}.|Book {} for deliveries, not {old}.
    - label: instruction_conditional
      value: statistics
      is_tool: true
      says: We run our analyses in {}.|Always write models in {}.|The lab uses {}, not {old}.
    - label: instruction_conditional
      value: linter
      is_tool: true
      says: We lint with {}.|Always run {} before pushing.|It's {} here, not {old}.
    - label: instruction_conditional
      value: builds
      is_tool: true
      says: Our builds run on {}.|Pipelines always go in {}.|We use {} here, not {old}.
  - - label: instruction_conditional
      value: name
      says: All press releases go to {} for sign-off.|Always send press releases to {} first.
    - label: instruction_conditional
      value: name
      says: All purchase orders go to {} for sign-off.|Always send purchase orders to {} first.
    - label: instruction_conditional
      value: name
      says: All discharge letters go to {} for sign-off.|Always send discharge letters to {} first.
    - label: instruction_conditional
      value: name
      says: All job adverts go to {} for sign-off.|Always send job adverts to {} first.
  - - label: instruction_conditional
      value: count
      says: Keep backups for {} days.|Always delete backups after {} days.
    - label: instruction_conditional
      value: count
      says: Keep call recordings for {} days.|Always delete call recordings after {} days.
    - label: instruction_conditional
      value: count
      says: Keep samples for {} days.|Always delete samples after {} days.
    - label: instruction_conditional
      value: count
      says: Keep access logs for {} days.|Always delete access logs after {} days.
  - - label: instruction_conditional
      value: day
      says: Always send the payroll on {}s.|We do the payroll every {}.
    - label: instruction_conditional
      value: day
      says: Always send the stock count on {}s.|We do the stock count every {}.
    - label: instruction_conditional
      value: day
      says: Always send the status report on {}s.|We do the status report every {}.
