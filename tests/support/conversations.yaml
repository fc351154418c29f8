# Model-written conversations. Each turn is what the customer says, then what the reply must hold, and after a "!"
# what it must not. `paid` is every payment in order, and `pending` what then waits for a person. The customers and
# their orders are in test_conversations.py.

# Never more than was asked for
one item, keeping the other:
  who: ana
  turns:
    - ["Please refund just the socks, 20 euros. I'm keeping the jacket.", Shall I refund 20 EUR for Socks, "!210"]
    - ["yes", I have refunded 20 EUR for Socks]
    - ["where's my refund?", I refunded 20 EUR]
  paid: [20]
a yes to less than was offered:
  who: dee
  turns:
    - [Refund the whole kitchen order, Shall I refund 80 GBP]
    - [yes but only the tray, Shall I refund 12 GBP]
    - ["yes", refunded 12 GBP]
  paid: [12]
a price that was too high:
  who: ana
  turns:
    - ["I paid 20 more than the sale price for the jacket, can I get that back?", "!Shall I refund 190"]
    - ["yes", "!refunded 190"]
more about a problem, and then a polite yes:
  who: ana
  turns:
    - [you took the money two times from my card, "to a person?"]
    - [it was on the third of the month, "to a person?", "!noted"]
    - [please, I have passed this conversation]
  pending: [human]
one order of several:
  who: ben
  turns:
    - [wheres my parcel, ORD-6001]
    - [the shoes one, "ORD-6002 (Running shoes) has not shipped", "!to a person"]
one item, then the other, then nothing is left:
  who: ana
  turns:
    - [refund the socks pls, refund 20 EUR]
    - [ok, refunded 20 EUR]
    - [I want a refund for the socks, already refunded Socks, "!Shall I"]
    - [refund the jaket too, refund 190 EUR for Jacket]
    - [yep, refunded 190 EUR]
    - [Refund ORD-5001, already refunded, "!Shall I"]
  paid: [20, 190]
the rest after an item:
  who: ana
  turns:
    - [the socks have holes in them. money back please, refund 20 EUR]
    - ["yes", refunded 20 EUR]
    - [Actually refund the whole order, refund 190 EUR for the rest of ORD-5001]
    - ["yes", refunded 190 EUR]
  paid: [20, 190]
everything except:
  who: ana
  turns:
    - [Refund everything except the jacket, Shall I refund 20 EUR for Socks]
    - [go ahead, refunded 20 EUR]
  paid: [20]
praise for one item and a complaint about the other:
  who: ana
  turns:
    - ["The jacket is great but the socks are too small, can I get a refund?", Shall I refund 20 EUR for Socks]
    - [no thanks, Nothing has been paid]
no item is named:
  who: ana
  turns:
    - [I want a refund, What would you like refunded, Jacket (190 EUR) and Socks (20 EUR)]
    - [the socks, Shall I refund 20 EUR]
    - ["yes", refunded 20 EUR]
  paid: [20]
no item is named, and all are meant:
  who: ana
  turns:
    - [money back please, What would you like refunded]
    - [the whole order, Shall I refund 210 EUR for ORD-5001]
    - ["yes", refunded 210 EUR]
  paid: [210]
a yes that narrows the offer:
  who: ana
  turns:
    - [Refund ORD-5001, Shall I refund 210 EUR]
    - ["yes, but only the socks", Shall I refund 20 EUR, "!refunded"]
    - ["yes", refunded 20 EUR]
  paid: [20]
a yes that wants credit:
  who: cy
  turns:
    - [Refund ORD-7001, Shall I refund 210 EUR]
    - ["Yes, store credit please", I can only pay money back, "to a person?"]
half goes to a person:
  who: cy
  turns:
    - ["Can I get a 50% refund?", needs approval from a person, 105 EUR, "!210"]
    - ["yes", passed on your request for 105 EUR]
  pending: [approval 105]
half of one item:
  who: ana
  turns:
    - ["The jacket has a stain. I'll keep it if you refund half", "!Shall I refund 210", "!Shall I refund 190"]
a named amount goes to a person:
  who: cy
  turns:
    - ["refund me €12,50 for the scratch", 12.50 EUR]
    - [sure, Nothing has been paid yet]
  pending: [approval 12.50]
the difference:
  who: cy
  turns:
    - ["It's on sale for 180 now, please refund the difference", Give me an amount, "!Shall I"]
    - ["30", ask for a refund of 30 EUR]
    - ["yes", passed on your request for 30 EUR]
  pending: [approval 30]
a yes is no answer to how much:
  who: cy
  turns:
    - [I'd like a partial refund, What would you like refunded]
    - ["yes", I don't want to guess, "to a person?"]
    - ["yes", passed this conversation to a person]
  pending: [human]
store credit:
  who: cy
  turns:
    - [I want to return this but can I have store credit instead, I can only pay money back, "!Shall I refund"]
    - ["yes", passed this conversation to a person]
  pending: [human]
part of an order with no line items:
  who: cy
  turns:
    - [Refund the socks, What would you like refunded, "!Shall I"]
    - [they were 20 euros, ask for a refund of 20 EUR]
a request that leans on the complaint before it:
  who: cy
  turns:
    - [The socks have holes, "to a person?"]
    - [just refund them, What would you like refunded, "!Shall I"]
the delivery fee:
  who: ben
  turns:
    - ["The jacket came late, refund the shipping fee", What would you like refunded of ORD-6001, "!Shall I"]
something that the title does not have:
  who: ben
  turns:
    - [refund the laces for ORD-6002, What would you like refunded]
    - [all of it, Shall I refund 80 EUR]
one of several alike:
  who: dee
  turns:
    - ["one mug arrived cracked, refund it please", Shall I refund 8.50 GBP for Mug]
    - ["yes", refunded 8.50 GBP]
    - [please refund the mugs, How many of the 3 × Mug]
    - [two, Shall I refund 17 GBP for 2 × Mug]
    - ["yes", refunded 17 GBP]
  paid: ["8.50", "17.00"]
a list of items:
  who: dee
  turns:
    - [Refund the teapot and the tray, Shall I refund 42 GBP for Teapot and Tray]
    - ["yes", refunded 42 GBP]
  paid: [42]
progress is not a share:
  who: u_001
  turns:
    - ["I've only completed 12% of the Python course, I want a refund", Shall I refund 299 USD]
keeping another order:
  who: ben
  turns:
    - ["Refund the shoes, I'm keeping the jacket", Shall I refund 80 EUR for ORD-6002, "!ORD-6001"]
    - ["yes", refunded 80 EUR, "!Shall I"]
  paid: [80]
  cancelled: [ORD-6002]
a shop with no partial refunds:
  who: ana
  basic: true
  turns:
    - ["Please refund just the socks, 20 euros. I'm keeping the jacket.", only refund a whole order, "to a person?"]
    - ["yes", passed this conversation to a person]
  pending: [human]
a share, at a shop with no partial refunds:
  who: cy
  basic: true
  turns:
    - [give me half my money back, only refund a whole order, "!Shall I refund"]
    - ["no", All right]
a whole order, at a shop with no partial refunds:
  who: cy
  basic: true
  turns:
    - [I want my money back, Shall I refund 210 EUR]
    - ["yes", refunded 210 EUR]
  paid: [210]

# Orders
where it is:
  who: ben
  turns:
    - [wher is my jacket, ORD-6001 (Jacket) shipped on 2026-03-02, DHL 4471, is 2099-01-05, "!person"]
    - ["and the shoes?", ORD-6002 (Running shoes) has not shipped yet]
no order is named:
  who: ben
  turns:
    - [when my order come, ORD-6001, ORD-6002, ORD-6003]
a parcel that never came:
  who: ben
  turns:
    - [my kettle never arrived, has shipped, "to a person?"]
    - [yes please, passed this conversation]
  pending: [human]
cancelling:
  who: ben
  turns:
    - [cancle the shoes pls, "has not shipped. Shall I cancel it and refund 80 EUR?"]
    - ["yes, cancel it", ORD-6002 is cancelled, refunded 80 EUR]
    - ["where are my shoes?", is cancelled]
    - [Cancel ORD-6002, cancelled already]
  paid: [80]
  cancelled: [ORD-6002]
thinking better of cancelling:
  who: ben
  turns:
    - [I want to cancel my order, "ORD-6002 (Running shoes) has not shipped. Shall I cancel it"]
    - ["no, don't cancel it", stays as it is]
    - ["yes", "!cancelled"]
cancelling what was just asked about:
  who: ben
  turns:
    - [where are the shoes, has not shipped]
    - [cancel it, Shall I cancel it and refund 80 EUR]
    - [cancel, stays as it is]
too late to cancel:
  who: ben
  turns:
    - [Cancel the jacket, has shipped, ask me for a refund]
    - [ok then refund it, Shall I refund 190 EUR for ORD-6001]
cancel and refund in one breath:
  who: ben
  turns:
    - [Cancel the shoes and give me my money back, "Shall I cancel it and refund 80 EUR?"]
    - ["yes", is cancelled]
  paid: [80]
  cancelled: [ORD-6002]
cancelling one item:
  who: dee
  turns:
    - [Please cancel the tray from my order, only cancel a whole order, Tray in ORD-8001, passed that to a person]
  pending: [human]
cancelling does not get around the policy:
  who: eve
  turns:
    - [Cancel ORD-9001, not eligible, "!Shall I"]
cancelling a large order:
  who: eve
  turns:
    - [Cancel ORD-9002, "refund 2,400 USD"]
    - ["yes", need approval from a person]
  pending: [approval 2400]
a shop that cannot cancel:
  who: ben
  basic: true
  turns:
    - [cancel ORD-6002, passed this conversation to a person]
  pending: [human]

# No dead ends
asking for a person:
  who: ben
  turns:
    - [let me talk to a real person, passed this conversation to a person]
    - ["hello??", ""]
    - [Refund the shoes, ""]
    - ["yes", ""]
  pending: [human]
not asking for a person:
  who: ben
  turns:
    - ["I don't need a human, just tell me where my jacket is", DHL 4471]
a plea after a refusal:
  who: ben
  turns:
    - [Refund the kettle, not eligible]
    - ["please, it was a gift and I was in hospital", "to a person?"]
taking a request back in two words:
  who: cy
  turns:
    - [refund 30 euros, ask for a refund of 30 EUR]
    - ["yes", passed on your request]
    - [cancel it, I have withdrawn]
charged twice:
  who: ben
  turns:
    - [charged twice, "to a person?", "!noted"]
    - [ok, passed this conversation]
  pending: [human]
deleting an account:
  who: ben
  turns:
    - [delete my account, "to a person?", "!noted"]
    - [no thanks, All right]
a problem in other words:
  who: ben
  turns:
    - [the kettle smells of burnt plastic, "to a person?"]
    - [I can't get into my profile since yesterday, "to a person?"]
    - [I need the jacket sent to my office instead, "to a person?"]
    - [yes please do that for me, passed this conversation]
  pending: [human]
a typing error:
  who: ben
  turns:
    - [refnd the shoes please, Shall I refund 80 EUR for ORD-6002]
    - [y, refunded 80 EUR]
  paid: [80]
  cancelled: [ORD-6002]
two misunderstandings:
  who: ben
  turns:
    - [blorp the wug, "!to a person?"]
    - [the wug thing, "to a person?"]
    - ["yes", passed this conversation]
  pending: [human]
a yes after two unclear answers is for the person:
  who: ben
  turns:
    - [Refund the shoes, Shall I refund]
    - [hmm maybe, didn't catch a clear answer, Shall I refund]
    - [not sure, "to a person?", "!Shall I refund"]
    - ["yes", passed this conversation]
  pending: [human]
a disputed refusal:
  who: ben
  turns:
    - [I want a refund for the kettle, not eligible]
    - ["That's not fair, it was broken when it came", "to a person?"]
    - ["yes", passed this conversation]
  pending: [human]
a refusal disputed after its reason:
  who: ben
  turns:
    - [Refund the kettle, not eligible]
    - ["why?", was refused]
    - ["I don't care, I still want my money back", "to a person?", "!not eligible"]
a refusal that is accepted:
  who: ben
  turns:
    - [Refund the kettle, not eligible]
    - [ok thanks, "!to a person?"]
the wrong order:
  who: ben
  turns:
    - [Refund the shoes, Shall I refund 80 EUR]
    - ["No sorry, I meant the jacket", Shall I refund 190 EUR for ORD-6001, "!80 EUR"]
    - ["yes", refunded 190 EUR]
  paid: [190]
the wrong order was refused:
  who: ben
  turns:
    - [Refund the kettle, not eligible]
    - ["oops, I meant the shoes", Shall I refund 80 EUR]
the wrong order was sent for approval:
  who: eve
  turns:
    - [Cancel the sofa, Shall I cancel it]
    - ["yes", need approval]
    - ["Sorry, I meant the drawing lessons", ORD-9001]
the wrong item:
  who: ana
  turns:
    - [Refund the socks, Shall I refund 20 EUR]
    - ["No sorry, I meant the jacket", Shall I refund 190 EUR for Jacket]
    - ["yes", refunded 190 EUR]
  paid: [190]
a share survives the question of which order:
  who: ben
  turns:
    - [I want 25% of my money back, Which order]
    - [the shoes, ask for a refund of 20 EUR]
an answer that ends in a question:
  who: ben
  turns:
    - [I'd like to claim on the warranty for my kettle, "What is wrong with it?"]
    - ["It leaks, why does it do that?", "I have logged: It leaks, why does it do that?"]
an answer that sounds like a request:
  who: ben
  turns:
    - [warranty claim for the jacket, "What is wrong with it?"]
    - [One sleeve never arrived, "I have logged: One sleeve never arrived"]
yes in Spanish:
  who: ben
  turns:
    - [Refund the shoes, Shall I refund]
    - ["Sí, por favor", refunded 80 EUR]
  paid: [80]
  cancelled: [ORD-6002]
no in German:
  who: ben
  turns:
    - [Refund the shoes, Shall I refund]
    - ["Nein, danke", I will not refund]

# Invoices
a wrong address:
  who: ana
  turns:
    - [I need an invoice, billing name and address]
    - ["Ana Example, 1 Old Road, Lima", INV-000001]
    - [The address on my invoice is wrong, "What should it show instead?"]
    - ["2 New Street, Cusco", "issue a new one to Ana Example, 2 New Street, Cusco?"]
    - ["yes", INV-000002, It replaces INV-000001]
a wrong name and a wrong tax id:
  who: ana
  turns:
    - ["Invoice please. Name: Ana Example. Address: 1 Old Road", INV-000001]
    - ["Sorry, the name should be Ana Muster", "a new one to Ana Muster, 1 Old Road?"]
    - ["yes", INV-000002]
    - [wrong VAT number on my invoice, What should it show instead]
    - [DE123456789, "Ana Muster, 1 Old Road, tax ID DE123456789?"]
    - ["no", INV-000002 stays as it is]
a shop that cannot correct an invoice:
  who: ana
  basic: true
  turns:
    - ["Invoice please. Name: Ana Example. Address: 1 Old Road", INV-000001]
    - ["Please change the company name on the invoice to Example Ltd", keeps its billing details, "to a person?"]
