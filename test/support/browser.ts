import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { chromium } from 'playwright-core'

const QUIET = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update']

/** The system's own Chromium, headless. */
export function launchBrowser() {
  const names = ['chromium', 'chromium-browser', 'google-chrome']
  const places = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)))
  const executablePath = process.env.CHROMIUM_PATH || places.find(existsSync)
  if (!executablePath) throw new Error('These tests need Chromium on PATH, or its path in CHROMIUM_PATH')
  return chromium.launch({ executablePath, args: QUIET })
}

/** A page with cookies of its own. `faults` gathers its script errors, dialogs and breaches of the CSP. */
export async function openPage(browser, options = {}) {
  const page = await (await browser.newContext(options)).newPage()
  const faults = []
  page.on('pageerror', (error) => faults.push(error.message))
  page.on('dialog', (dialog) => (faults.push(dialog.message()), dialog.dismiss()))
  page.on('console', (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()))
  return Object.assign(page, { faults })
}
