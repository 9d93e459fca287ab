import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from '@jest/globals'

/** Runs a command that must succeed, and gives what it printed. */
export async function printed(gate, args, options?) {
  const { code, stdout, stderr } = await gate.cli(args, options)
  expect({ code, stderr: code === 0 ? '' : stderr }).toEqual({ code: 0, stderr: '' })
  return stdout
}

export async function json(gate, args, options?) {
  return JSON.parse(await printed(gate, [...args, '--json'], options))
}

/** Runs a command that must fail with this code and no stack trace, and gives its message. */
export async function failure(gate, args, errorCode, options?) {
  const { code, stdout, stderr } = await gate.cli(args, options)
  expect({ code, stdout, stderr }).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(
      args.includes('--json') ? `{"error":{"code":"${errorCode}"` : `Error (${errorCode}): `,
    ),
  })
  expect(stderr).not.toMatch(/^\s+at /m)
  return stderr
}

export function save(gate, name, contents, options?) {
  const file = join(gate.folder, name)
  writeFileSync(file, contents, options)
  return file
}
