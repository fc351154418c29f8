# Model-written phrases from which the gate's training messages are generated. Each section is a label:
#   kv     names nothing, so the messages before it say what it is about
#   mixed  names something, but leans on the messages before it too
#   trn    asks about the conversation as a whole
#   course asks how one subject ran through the conversation
#   ret    names its own subject
# Phrases are separated by " | ", and {braces} are filled from the slots. {word} is any word of the encoder's
# vocabulary, so that the gate learns to notice a subject and not these subjects.

slots:
  ask: >-
    What | Where | When | Why | How | Who | Which day | How often | How much | How long | What time | With whom
  we: do I | did I | do we | did we | should I | can I | did you | do you | did she | does he | will they | can we
  verb: >-
    keep | put | find | buy | get | use | leave | book | pay for | fix | send | choose | store | see | meet | name |
    make | change | order | start | lose | clean | plan | cancel | take | open | move | try | check | like
  the: the | the | my | my | our | a | his | her | their | your
  is: is | was | are | were
  name: >-
    Priya | Tomas | Ingrid | Kwame | Lucia | Hiro | Fatima | Oliver | Mei | Diego | Sarah | Ben | Anya | Marcus |
    Chloe | Ravi | Emma | Jack | Noor | Peter | Grace | Leo | Kate | Omar | Rachel | Will | Nina | Paul | Zoe | Alex
  kin: >-
    sister | brother | mother | dad | daughter | son | wife | husband | partner | boss | neighbour | best friend |
    cousin | grandmother | roommate | colleague | landlord | doctor | teacher | kids
  thing: >-
    car | laptop | bike | phone | guitar | camera | sofa | passport | watch | printer | cat | dog | parrot | boat |
    apartment | garden | tattoo | necklace | novel | painting | podcast | business | server | database | router |
    jacket | piano | tent | screenplay | trophy | studio | video game | recipe | thesis
  detail: >-
    name | address | birthday | phone number | account number | blood type | shoe size | job title | salary |
    favourite colour | favourite film | email | seat number | budget | deadline | password hint | home town |
    nickname | allergy | nationality | degree | timezone | booking code | order number | goal | hobby | religion
  event: >-
    wedding | job interview | marathon | conference | road trip | concert | surgery | exam | launch | move |
    birthday party | tournament | workshop | holiday | accident | meeting | fundraiser | festival | graduation |
    renovation | hike | audit | reunion | exhibition | outage | dinner
  activity: >-
    rowing | baking bread | learning Korean | chess | climbing | knitting | running | meditation | surfing |
    volunteering | writing poetry | birdwatching | coding | swimming | investing | cooking | dancing | fishing |
    photography | therapy | teaching | travelling | reading | woodworking
  place: >-
    Lisbon | Nairobi | Toronto | Kyoto | Berlin | Peru | the Alps | Texas | the coast | the office | the library |
    the gym | Iceland | Mumbai | the hospital | Sydney | the farm | university
  topic: >-
    the mortgage | tax returns | the Kubernetes upgrade | my knee pain | the marketing plan | sleep problems |
    the lease | vaccines | the quarterly report | a vegan diet | the refund | the invoice | interest rates |
    the school play | the API rate limit | climate change | the French Revolution | binary search | my resume |
    the visa application | the insurance claim | jazz | sourdough | black holes | the login bug | retirement
  when: >-
    last week | in March | in 2021 | yesterday | last summer | on 4 June 2024 | in October 2019 | two years ago |
    recently | as a child | on Friday | over the weekend | in early January | on November 12, 2020 | last month
  feeling: proud | nervous | happy | upset | excited | tired | grateful | worried | inspired | calm
  kind: >-
    books | sports | pets | music | food | instruments | countries | games | movies | classes | jobs | gifts |
    tools | plants | languages | cities | projects | drinks | events | activities | items | causes | problems
  recheck: >-
    check | look | search | try | think | double-check | verify | have a look | go through it | dig | review it |
    scan it | go over it | read it | recheck
  again: >-
    again | once more | one more time | a second time | harder | more carefully | properly | a bit more | deeper |
    further back | more closely | for me
  expand: >-
    elaborate | explain that | expand on that | clarify | say more | rephrase that | repeat that | go on |
    be more specific | simplify that | give more detail | break that down | confirm that | back that up | continue
  certain: sure | certain | positive | confident | absolutely sure | completely certain | 100% sure
  told: told you | mentioned it | said it | brought it up | gave you that | wrote it | explained it | shared that
  before: before | earlier | already | a while ago | last time | at some point | ages ago | previously
  talk: talk about | discuss | bring up | mention | come back to | ask about | worry about | complain about | focus on
  talking: talking about | discussing | bringing up | mentioning | returning to | asking about | circling back to
  theme: themes | topics | subjects | patterns | concerns | issues | threads | trends | interests | worries
  recurring: recurring | main | common | biggest | repeated | most frequent | overall | running | dominant | usual
  chats: >-
    our conversations | our chats | this conversation | everything I've said | our history | all my messages |
    our sessions | the whole chat | our talks so far

openers: >-
  Hmm, | Ok, | Wait, | So | Hey, | Sorry, | Well, | And | Oh, | Right, | Please, | Thanks. | No, | Actually, |
  By the way, | Quick question: | Come on, | Alright,

kv: >-
  Can you {recheck} {again}? | Could you {recheck} {again}, please? | {recheck} {again}. | Please {recheck} {again}. |
  Would you {recheck} {again}? | I need you to {recheck} {again}. | Maybe {recheck} {again}? |
  Can you {expand}? | Could you {expand}? | Please {expand}. | {expand} | I'd like you to {expand}. |
  Are you {certain}? | Are you {certain} about that? | You're {certain}? | How {certain} are you? |
  I {told} {before}. | I'm sure I {told} {before}. | But I {told} {before}! | I think I {told} {before}, {recheck} {again}. |
  We covered this {before}. | It came up {before}. | You knew this {before}. | We definitely discussed it. |
  Really? | Seriously? | Why? | Why not? | How so? | How come? | When? | Where? | Who? | Which one? | And? | So? | What? | Huh? |
  What else? | Anything else? | Is that all? | Is there more? | Any others? | And then? | What happened next? | What then? |
  When was that? | Where was that? | Who was it? | Why is that? | What was it? | How long ago was it? | How many? |
  What do you mean? | What does that mean? | I don't follow. | I don't get it. | Come again? | Say that again. |
  Tell me more. | Tell me more about it. | More details please. | Keep going. | Carry on. | More. | Next. | Again. |
  That's wrong. | That's not right. | That doesn't sound right to me. | Not quite. | Nope, that's not it. | You missed something. |
  That is not what I asked. | You didn't answer my question. | Just answer the question. | Answer me. | I'm still waiting. |
  So what's the answer? | What's your best guess? | Take a guess. | Any idea at all? | Nothing? | Any luck? | Did you find it? |
  Do you remember now? | Don't you remember? | Try to remember. | You should know this. | It must be in there somewhere. |
  Does anything come to mind? | Ring any bells? | Jog your memory. | Think back. | Check your notes. | Look through the history. |
  Give it another go. | Have another try. | One more attempt, please. | Take your time. | Don't give up. | Retry. |
  I really need to know. | It's important. | Humour me. | Help me out here. | I doubt it. | Prove it. | Says who? |
  How do you know? | Where did you get that? | What's your source? | Is that true? | Is that correct? | Is it though? |
  Make it shorter. | Do it again but simpler. | Put that in a table. | Translate it. | Give me an example. | The second one. |
  Same as before. | Do that. | Fix it. | Undo that. | Show me. | Which is better? | What about the other one? |
  Yes. | No. | Yes please. | Sure, go ahead. | Okay. | Fine. | Maybe. | I guess so. | Exactly. | Sounds good. | Got it. |
  Thanks! | Thank you so much. | Great, cheers. | lol | haha nice | wow | Cool. | Interesting. | Oh no. | Me too. | hmm | ??? |
  Hi! | Hello there. | Good morning! | Bye for now. | See you later! | Never mind. | No worries. | That's awesome! |
  I'm not {certain}. | I don't know. | I can't recall that right now. | Let me think about that. | Let me check. | One moment. |
  I don't have that information. | Sorry, I couldn't find anything about that. | Hard to say. | Good question. | I have no idea. |
  I'm afraid I don't remember. | I'd have to look that up. | Nothing comes to mind. | Possibly, I can't tell. |
  I would need more context to answer. | That's a tricky one. | It escapes me at the moment. | I may be mistaken. |
  Noted. | Understood, I'll keep that in mind. | Happy to help! | You're welcome. | Is there anything else I can help with? |
  Thanks for letting me know. | I see, tell me more. | That makes sense. | Glad to hear it! | Sorry to hear that. |
  ¿Estás seguro? | Inténtalo otra vez. | ¿Por qué? | No lo sé. | Tu es sûr ? | Regarde encore. | Dis-m'en plus. | Merci ! |
  Bist du sicher? | Schau bitte noch einmal nach. | Wirklich? | Tem certeza? | Ты уверен? | Проверь ещё раз. |
  你确定吗？ | 再查一下。 | 请再想想。 | 真的吗？ | 为什么？ | 然后呢？ | 不对吧。 | 我不太清楚。 | 好的，谢谢。 | 再说一遍。 |
  本当ですか？ | もう一度確認して。 | それはなぜ？ | もっと詳しく。 | 違います。 | わかりません。 | ありがとう。 | それで？ | そうですね。

mixed: >-
  And what about {name}? | What about my {kin}? | And the {thing}? | Was that before the {event}? | Was it in {place}? |
  Did {name} like it? | Is that the same for the {thing}? | And his {detail}? | What is her {detail}? | How much did it cost? |
  Did that happen {when}? | Are you sure it wasn't {place}? | I meant the {event}. | No, the other {thing}. |
  Was she {feeling} about it? | Who else was there? | What colour was it? | How old is he? | Does that affect {topic}? |
  Same question for {name}. | Why did they cancel it? | What did he say about it? | Where does she work?

trn: >-
  What keeps coming up? | What keeps coming up in {chats}? | What do I keep {talking}? | What do we keep {talking}? |
  What do I {talk} most? | What do we {talk} the most? | What do I usually {talk}? | What do I always {talk}? |
  What are the {recurring} {theme}? | What are the {recurring} {theme} in {chats}? | What are my {recurring} {theme}? |
  Do you notice any {theme} in {chats}? | Which {theme} come up again and again? | List the {recurring} {theme} of {chats}. |
  Which {theme} do I {talk} over and over? | Any {recurring} {theme}? | Is there something I {talk} a lot? |
  What have I been {talking} lately? | What have we mostly been {talking}? | Summarise {chats}. | Give me an overview of {chats}. |
  What is the common thread in {chats}? | What's the big picture from {chats}? | Recap {chats}. | What stands out across {chats}? |
  What seems to be on my mind? | What am I obsessed with? | What matters most to me, judging by {chats}? |
  What topic do I never drop? | What comes up most often? | Do I repeat myself about anything? | Is there a pattern here? |
  What has been bothering me all along? | Looking back, what dominates {chats}? | What do you know about me? |
  What's the one subject that keeps returning? | What is {chats} mainly about? | What have you learned about me so far? |
  ¿De qué hablo más? | ¿Qué temas se repiten? | Quels sujets reviennent souvent ? | Worüber rede ich am häufigsten? |
  我最常聊什么？ | 有哪些反复出现的话题？ | 总结一下我们的对话。 | よく出てくる話題は何ですか？ | 私がいつも話していることは？

course: >-
  How did my {topic} develop over {chats}? | Give me a timeline of {the} {event}. | Trace how {the} {thing} changed over time. |
  In what order did I {talk} the things to do with {word}? | What came first, and what later, on {topic}? |
  Put everything I said about {word} in chronological order. | List the stages of {the} {event} as I told you about them. |
  Take me through the history of {the} {thing}, from start to finish. | How has my thinking on {word} evolved? |
  Go over the steps I took with {topic}, in sequence. | Summarise how {the} {event} progressed across {chats}. |
  What is the sequence of {theme} that I raised about {word}? | Recap all that we covered on {topic}, oldest first. |
  Tell the story of my {word} so far. | What were the milestones of {the} {event}, one after another? |
  Which sides of {topic} did we get to in {chats}, and in which order? | Chronologically, what happened with {name}? |
  How did things with my {kin} unfold over the months? | Show the progression of my questions about {word}. |
  Number the {theme} to do with {topic} by when they first came up. | Give an overview of all I have told you about {the} {thing}. |
  Retrace {chats} about {word}, earliest to latest. | From the beginning until now, how did {topic} go? |
  Lay out, step by step and in order, what I asked you about {the} {event}.

ret: >-
  {ask} {we} {verb} {the} {word}? | {ask} {we} {verb} {the} {word} {word}? | {ask} {we} {verb} {word}? | {ask} {we} {word}? |
  {ask} {is} {the} {word}? | {ask} {is} {the} {word} {word}? | What {word} {we} {verb}? | Which {word} {is} {the} {word} in? |
  {we} {verb} {the} {word}? | {is} {the} {word} {word}? | Remind me about {the} {word}. | {verb} {the} {word} {word}. |
  I {verb} {the} {word} {when}. | {the} {word} {is} {word}. | {the} {word} {is} at {the} {word} {word} | so I had to {verb} {the} {word} |
  What is my {detail}? | What's my {kin}'s {detail}? | What is {name}'s {detail}? | Do you remember my {detail}? |
  Remind me of my {detail}. | Can you check my {detail} again? | Can you look up {topic}? | Are you sure about my {detail}? |
  What is my {thing} called? | Where did I put the {thing}? | Which {thing} did I buy? | Do I have a {thing}? | How old is my {kin}? |
  Where do I live? | Where do I work? | Who am I married to? | What am I allergic to? | What do I do for a living? |
  When is the {event}? | When was my {kin}'s {event}? | How did the {event} go? | Who came to the {event}? |
  What did I say about {topic}? | What did you recommend for {topic}? | What did we decide about {topic} {when}? |
  Tell me more about {topic}. | Tell me about {name}. | Explain {topic}. | Help me with {topic}. | Summarise {topic}. |
  Any news on {topic}? | Let's go back to {topic}. | Different question: how does {topic} work? | {topic}? | My {detail}? |
  When did {name} start {activity}? | When did {name} go to {place}? | When did {name} get a {thing}? | When is {name}'s {event}? |
  What did {name} do {when}? | What did {name} do after the {event}? | What happened to {name}'s {thing}? | What did {name} buy? |
  Where did {name} go {when}? | Where has {name} been? | Where did {name} meet {name}? | Who did {name} visit {when}? |
  Who helped {name} with the {event}? | Why did {name} give up {activity}? | Why is {name} {feeling}? | Why does {name} like it in {place}? |
  How did {name} feel about the {event}? | How does {name} relax? | How long has {name} been {activity}? | How often does {name} go {activity}? |
  How many {kind} does {name} have? | How many times has {name} been to {place}? | How does {name} describe the {thing}? |
  What {kind} does {name} like? | What {kind} has {name} mentioned? | Which {kind} has {name} tried? | What kind of {thing} does {name} own? |
  What {kind} do {name} and {name} both enjoy? | What do {name} and {name} have in common? | What are {name}'s plans for the {event}? |
  What does {name} think of {topic}? | What did {name} say about the {thing}? | What advice did {name} give {name}? |
  What inspired {name} to take up {activity}? | What does the {thing} mean to {name}? | What is {name} working on? |
  What keeps {name} motivated? | What is the main theme of {name}'s {thing}? | What topics does {name} write about? |
  What did {name} show {name} {when}? | What was {name}'s reaction to the news? | What did {name} learn from {activity}? |
  Would {name} enjoy {activity}? | Is {name} likely to move to {place}? | Does {name} have a {kin}? | Did {name} finish the {thing}? |
  Has {name} ever been to {place}? | What might {name}'s {detail} be? | In which month was the {event}? | What was the {event} about? |
  Which {kind} have I told you about? | How much did the {thing} cost? | What did the search say about {topic}? |
  Write an email to my {kin} about {topic}. | Find flights to {place}. | Suggest some {kind} for my {kin}. | How do I fix my {thing}? |
  Why does my {thing} keep breaking? | I keep thinking about {topic}. | What should I cook tonight? | What's the weather in {place}? |
  My {kin} is called {name}. | I live in {place}. | I moved to {place} {when}. | I bought a new {thing} {when}. | I love {activity}. |
  I'm so {feeling} about the {event}! | My {kin} and I went to {place} {when}. | I've been {activity} a lot, it keeps me {feeling}. |
  My {thing} broke {when} and I have to replace it. | I can't stop worrying about {topic}. | {name} got a {thing} for the {event}. |
  The {event} has been moved to {place}. | We need to sort out {topic} before the {event}. | my {kin} hates {activity} lol |
  Congratulations on the {event}! How is your {kin}? | For {topic}, start by listing what you need and set a date. |
  {activity} is a good way to meet people in {place}. | Your {thing} ships on Tuesday, tracking number 58213. |
  ¿Dónde vive mi hermana? | ¿Cómo se llama mi perro? | Me mudé a Sevilla en marzo. | Quand est mon rendez-vous chez le dentiste ? |
  J'ai acheté un vélo rouge. | Wie heißt meine Katze? | Ich arbeite bei einer Bank. | Qual é o meu endereço? | Где работает мой брат? |
  我的猫叫什么名字？ | 我住在哪个城市？ | 我女儿的生日是哪天？ | 上次订的酒店多少钱？ | 我在一家银行工作。 | 小王什么时候去北京？ | 我对什么过敏？ |
  我喜欢周末去爬山。 | 项目的截止日期是什么时候？ | 私の犬の名前は何ですか？ | 会議はいつですか？ | 田中さんはどこに住んでいますか？ |
  先月大阪に引っ越しました。 | 好きな食べ物は何だっけ？ | 妹は看護師です。 | 私の車の色を覚えていますか？ | 旅行の予算はいくらでしたか？
