import { hash } from 'node:crypto'

/** Choices that follow from a name alone, so that no timing can change them. */
export class Random {
  count = 0

  constructor(...name) {
    this.name = name.join(' ')
  }

  /** From `least` up to and including `most`. */
  between(least, most) {
    return least + (hash('sha256', `${this.name} ${this.count++}`, 'buffer').readUInt32BE() % (most - least + 1))
  }

  pick(items) {
    return items[this.between(0, items.length - 1)]
  }

  shuffled(items) {
    const left = [...items]
    return items.map(() => left.splice(this.between(0, left.length - 1), 1)[0])
  }
}
