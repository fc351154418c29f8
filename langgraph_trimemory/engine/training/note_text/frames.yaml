# Words that are put around the sentences of the other files, so that the head learns what they change and what they do
# not. `{}` is the sentence without its full stop.

# These change nothing, around any sentence.
neutral:
  - "By the way, {}."
  - "Also, {}."
  - "Oh, and {}."
  - "Just so you know, {}."
  - "FYI {}"
  - "One more thing: {}."
  - "Actually, {}."
  - "Okay, {}."
  - "Now, {}."
  - "So {}."
  - "Well, {}."
  - "Additionally, {}."
  - "Right, {}."
  - "Anyway, {}."
  - "Honestly, {}."
  - "Yes, {}."
  - "And {}."
  - "Look, {}."
  - "Thanks, and {}."
  - "Before I forget, {}."
  - "For context, {}."
  - "To be clear, {}."
  - "On another note, {}."
  - "The thing is, {}."
  - "I should say that {}."
  - "As it happens, {}."
  - "Ugh, {}."
  - "Sorry, {}."
  - "Remember, {}."
  - "Now, moving on, {}."
  - "As we discussed, {}."
  - "Firstly, {}."
  - "Secondly, {}."
  - "Similarly, {}."
  - "Of course, {}."
  - "Absolutely, {}."
  - "Here at Norvia, {}."
  - "While I have you, {}."
  - "Now, turning to another matter, {}."
  - "As you settle into the role, {}."
  - "{}, Daniel."
  - "Well, Maria, {}."
  - "{}, by the way."
  - "{}, just so you know."
  - "{}, okay?"
  - "{}, thanks."
  - "{}!"
  - "{} lol"
  - "{}, if that makes sense."
  - "{}, I'm afraid."

# These ask, around an order or a task, and leave it what it was.
asking:
  - "Please {}."
  - "I'd like you to {}."
  - "I need you to {}."
  - "I want you to {}."
  - "Could you {}?"
  - "Make sure you {}."
  - "Be sure to {}."
  - "Remember to {}."
  - "I'd ask that you {}."
  - "It would be great if you could {}."
  - "Kindly {}."
  - "Please ensure that you {}."

# These make an order last.
lasting:
  - "Always {}."
  - "Never {}."
  - "From now on, {}."
  - "Going forward, please {}."
  - "{} from here on."
  - "{}, every time."
  - "{} as a rule."
  - "In future I'd like you to {}."
  - "We {} here."
  - "We always {}."
  - "We don't {} on this team."
  - "On our team we {}."
  - "Our convention is to {}."
  - "It's company policy to {}."
  - "The rule is to {}."
  - "Everyone here is expected to {}."
  - "You should always {}."
  - "You must never {}."
  - "By default, {}."
  - "Make it a habit to {}."
  - "Starting today, we're going to {}."
  - "We've decided to {} across the board."
  - "It's important that you {} in all your work."
  - "As part of our standards, I need you to {}."
  - "There's a new guideline, which is to {}."
  - "Standard practice for us is to {}."
  - "Until further notice, {}."
  - "Unless I say otherwise, {}."
  - "{}, as that keeps things consistent for everyone."

# These give it an end.
until:
  - "Until {end}, {}."
  - "{} until {end}."
  - "{} till {end}."
  - "Through {end}, please {}."
  - "Between now and {end}, {}."
  - "For the next {while}, {}."
  - "{} for the next {while}."
  - "For the rest of the {period}, {}."
  - "This {period}, always {}."
end: [Friday, Monday, next Tuesday, Easter, Christmas, the new year, March, the end of May, 15 October, June 3rd, the 21st,
      the end of the month, next week, 2027-02-01, the launch, the end of the year, I'm back on the 9th]
while: [two weeks, ten days, month, three months, few days, six weeks, fortnight]
period: [week, month, quarter, year]

# These make it hold for one piece of work.
once:
  - "Just this once, {}."
  - "For this one, {}."
  - "{} this time."
  - "{}, but only for this draft."
  - "In this case, {}."
  - "Redo it, and {}."
  - "As a one-off, {}."
  - "{} in the version above."

# These lift it.
lifted:
  - "You no longer need to {}."
  - "You don't have to {} any more."
  - "Forget the rule to {}."
  - "There's no need to {} from now on."
  - "We've dropped the requirement to {}."
  - "I asked you to {}, but you can stop."

# These only talk of it.
# The user asks about doing it, or describes the task in hand.
wondered: ["Should I {}?", "hmm, should I {}?", "hmm, what if I want to {}?", "How can I {}?", "ok cool, do I need to {}?",
           "so how do I {} without breaking anything?", "Is it better to {}?", "What happens if we {}?", "Why would anyone {}?",
           "can I still {}", "What's the best way to {}?", "I'm trying to {}, can you help me with that?",
           "I'm trying to {}, but I'm having trouble getting it to work", "I'm not sure whether to {}, what do you think?",
           "I'm planning to {}, and here's what I have so far:", "I've tried to {}, but it didn't help."]
mentioned:
  - "Should we {}?"
  - "Why do people {}?"
  - "Is it a good idea to {}?"
  - "Do I always have to {}?"
  - "Some teams {}."
  - "At my last place they used to {}."
  - "I read an article telling people to {}."
  - "I forgot to {} yesterday."
  - "We haven't decided whether to {}."
  - "Thanks for remembering to {}."
