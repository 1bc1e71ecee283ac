const SENTENCES = [
  "The order left the warehouse on Tuesday and should arrive before the end of the week.",
  "Our green tea is picked in early spring, steamed lightly and packed within a day.",
  "Customers who bought this kettle often mention how quiet it is.",
  "If the parcel is damaged, please keep the box so that the carrier can inspect it.",
  "Prices include tax, but the cost of shipping depends on the weight and the destination.",
  "The blue model was discontinued last year, and spare parts remain available until 2031.",
  "You can read the full terms at https://shop.example/terms or ask at the counter.",
  "A second coat of oil darkens the wood and protects it from water.",
  "Questions about invoices go to billing@shop.example, which is read on working days.",
  "We moved the sale to March because the supplier could not deliver enough stock.",
  "Store the beans in a cool, dark place and grind only what you need.",
  "The review praised the finish, though it found the handle a little short.",
  "Delivery to islands takes two or three days longer than to the mainland.",
  "This batch passed inspection with 3 remarks, none of which affects safety.",
  "Members collect a point for each purchase and may spend them on any item.",
  "The manual explains how to clean the filter and when to replace it.",
];

/** Ordinary shop talk, different on each call, so that no cache of whole texts can help. */
export function prose(bytes: number): string {
  let text = `Note ${Math.floor(Math.random() * 1e9)}.`;
  for (let count = 1; text.length < bytes; count++)
    text += (count % 6 === 0 ? "\n\n" : " ") + SENTENCES[Math.floor(Math.random() * SENTENCES.length)];
  return text;
}
