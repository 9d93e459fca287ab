import type { Effect } from '#protocol'
import type { AllowOptions, AskOptions, HoldpointConfig, InputAt, Rule, RuleOptions } from './types.js'

/** Gives the configuration its types. It is validated when the gate loads it. */
export function defineConfig<Schemas>(config: HoldpointConfig<Schemas>): HoldpointConfig<Schemas> {
  return config
}

/** Lets matching calls run at once. In `tool`, `*` stands for any text. */
export function allow<Schemas, const Pattern extends string>(
  tool: Pattern,
  options?: AllowOptions<InputAt<Schemas, Pattern>>,
): Rule<Schemas> {
  return rule('allow', tool, options)
}

/** Holds matching calls until people decide. */
export function ask<Schemas, const Pattern extends string>(
  tool: Pattern,
  options?: AskOptions<InputAt<Schemas, Pattern>>,
): Rule<Schemas> {
  return rule('ask', tool, options)
}

/** Refuses matching calls, and stops those that were approved before the rule existed. */
export function deny<Schemas, const Pattern extends string>(
  tool: Pattern,
  options?: RuleOptions<InputAt<Schemas, Pattern>>,
): Rule<Schemas> {
  return rule('deny', tool, options)
}

function rule<Schemas>(effect: Effect, tool: string, options: AskOptions = {}): Rule<Schemas> {
  // Spreading a bare predicate would give a rule with no condition, so it is kept for validation to refuse.
  return () => ({ ...(typeof options === 'object' ? options : { options }), effect, tool })
}
