"""Yes, no, and the courtesies that go with them, in other languages than English. Commas part the entries."""

YES = (
    "sí, si, claro, de acuerdo, adelante, confirmo, sim, pode ser, oui, ouais, d'accord, je confirme, allez-y, sì, "
    "certo, va bene, confermo, ja, jawohl, einverstanden, graag, tak, ano, áno, igen, da, kyllä, evet, ναι, да, "
    "давайте, так, نعم, أجل, بله, כן, हाँ, हां, जी हाँ, haan, হ্যাঁ, ہاں, ya, iya, oo, opo, vâng, đồng ý, ใช่, "
    "ใช่ค่ะ, ใช่ครับ, ndiyo, はい, ええ, はいお願いします, お願いします, 是, 是的, 好, 好的, 对, 對, 可以, 确认, "
    "確認, 同意, 네, 예"
)
NO = (
    "non, nein, não, nao, nee, nej, nei, nie, ne, nem, nu, ei, hayır, hayir, όχι, нет, ні, لا, نه, לא, नहीं, nahi, "
    "না, نہیں, tidak, hindi, không, ไม่, ไม่ใช่, hapana, いいえ, いや, 結構です, 不, 不是, 不要, 不用, 不了, "
    "不用了, 아니요, 아니오, 아니"
)
COURTESIES = (
    "por favor, gracias, muchas gracias, obrigado, obrigada, s'il vous plaît, s'il vous plait, s'il te plaît, svp, "
    "merci, per favore, grazie, bitte, danke, gerne, alstublieft, bedankt, tack, takk, proszę, poproszę, dziękuję, "
    "lütfen, teşekkürler, пожалуйста, спасибо, будь ласка, дякую, من فضلك, شكرا, תודה, בבקשה, धन्यवाद, कृपया, "
    "terima kasih, ありがとう, ありがとうございます, 谢谢, 謝謝, 请, 감사합니다, 부탁합니다"
)
