/** Controls, direction marks, zero-width and filler characters: all that can make text read as something it is not. */
const UNSEEN = /(?![\n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]/gu

/** Spells out each character that a reader would not see, as in `⟨U+202E⟩`. Line feeds and tabs stay. */
export function reveal(text: string): string {
  return text.replace(
    UNSEEN,
    (character) => `⟨U+${character.codePointAt(0)!.toString(16).toUpperCase().padStart(4, '0')}⟩`,
  )
}
