import type { AskOptions, HoldpointConfig, InputAt, Rule, RuleOptions } from './types.js'

/** Gives the configuration its types. It is validated when the gate loads it. */
export function defineConfig<Schemas>(config: HoldpointConfig<Schemas>): HoldpointConfig<Schemas> {
  return config
}

/** Lets matching calls run at once. In `tool`, `*` stands for any text. */
export function allow<Schemas, const Pattern extends string>(
  tool: Pattern,
  options?: RuleOptions<InputAt<Schemas, Pattern>>,
): Rule<Schemas> {
  return () => ({ ...options, effect: 'allow', tool })
}

/** Holds matching calls until people decide. */
export function ask<Schemas, const Pattern extends string>(
  tool: Pattern,
  options?: AskOptions<InputAt<Schemas, Pattern>>,
): Rule<Schemas> {
  return () => ({ ...options, effect: 'ask', tool })
}

/** Refuses matching calls, and stops those that were approved before the rule existed. */
export function deny<Schemas, const Pattern extends string>(
  tool: Pattern,
  options?: RuleOptions<InputAt<Schemas, Pattern>>,
): Rule<Schemas> {
  return () => ({ ...options, effect: 'deny', tool })
}
