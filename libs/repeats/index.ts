export { REPEAT_ADVICE, Repeats, RETRY_WINDOW_MS, type RepeatOptions } from './repeats.js'
