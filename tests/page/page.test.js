// Opens `ptxlint report --format html` in Chromium. PTXLINT names the binary, CHROMIUM the browser.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n";
const MARKUP = "<script>alert(1)</script><!--<img src=x onerror=alert(2)>";

const executablePath =
  process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
const scratch = mkdtempSync(join(tmpdir(), "ptxlint-page-"));
after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

const kernel = (name, frame, shared = 4) => `.visible .entry ${name}(.param .u64 p) .reqntid 256 {
  .local .align 4 .b8 depot[${frame}]; .shared .align 4 .b8 tile[${shared}];
  .reg .b64 %rd<5>; .reg .b32 %r; .reg .pred %p;
  ld.param.u64 %rd1, [p]; mov.u64 %rd3, depot;
again:
  ld.global.u64 %rd2, [%rd1]; add.u64 %rd4, %rd3, %rd2; st.local.u32 [%rd4], 1;
  ld.local.u32 %r, [%rd3]; st.shared.u32 [tile], %r; bar.sync 0; ld.shared.u32 %r, [tile+4];
  setp.eq.u32 %p, %r, 0; @%p bra again;
  st.global.u32 [%rd1], %r; ret;
}\n`;

/** The report on these files, offline. The test fails on any error, dialog or request. */
async function open(t, files, ...flags) {
  const folder = mkdtempSync(join(scratch, "case-"));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const report = `${folder}.html`;
  execFileSync(process.env.PTXLINT, ["report", "--format", "html", "--output", report, ...flags], { cwd: folder });
  const page = await browser.newPage({ offline: true, viewport: { width: 1280, height: 720 } });
  const trouble = [];
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("console", (message) => trouble.push(message.text()));
  page.on("dialog", (dialog) => trouble.push("a dialog") && dialog.dismiss());
  page.on("request", (request) => request.isNavigationRequest() || trouble.push(request.url()));
  t.after(() => assert.deepEqual(trouble, []));
  await page.goto(pathToFileURL(report).href);
  return page;
}

const names = (page) => page.locator("#rows .mono").allTextContents();
const THREE = { "k.ptx": HEADER + kernel("mid", 2048) + kernel("big", 600000, 40000) + kernel("low", 8) };

test("the table sorts and filters", async (t) => {
  const page = await open(t, THREE);
  assert.deepEqual(await names(page), ["mid", "big", "low"]);
  await page.getByRole("button", { name: "Stack" }).click();
  assert.deepEqual(await names(page), ["big", "mid", "low"]);
  await page.getByRole("button", { name: "Stack" }).click();
  assert.deepEqual(await names(page), ["low", "mid", "big"]);
  await page.fill("#filter", "SM_80 local-memory-limit");
  assert.deepEqual(await names(page), ["big"]);
  assert.equal(await page.textContent("#count"), "1 of 3 kernels");
});

test("a kernel shows its findings and charts", async (t) => {
  const page = await open(t, THREE);
  await page.locator("#rows tr").first().click();
  await page.keyboard.press("ArrowDown");
  const detail = await page.textContent("#detail");
  for (const part of [/^big/, /error: local-memory-limit/, /next step 63%/, /depot600,000 B/]) {
    assert.match(detail, part);
  }
  assert.equal(await page.getByRole("img").count(), 3);
  assert.equal(await page.locator("#detail .edge.back").count(), 1);
});

test("a kernel shows its source with each line's cost", async (t) => {
  const read = (name) => readFileSync(new URL(`../../corpus/tuning/${name}`, import.meta.url));
  const source = String(read("tuning.cu")).replace("tile[threadIdx.x][j];", `tile[threadIdx.x][j]; // ${MARKUP}`);
  const page = await open(t, { "tuning.cu": source, "tuning.fatbin": read("tuning.fatbin") });
  await page.fill("#filter", "transpose_tiled fatbin");
  await page.locator("#rows tr").first().click();
  assert.match(await page.locator(".advice").first().textContent(), /^line 19: .* from 32 to 33 elements/);
  const costly = page.locator(".lines .text", { has: page.locator(".costly") });
  assert.match(await costly.textContent(), /<script>alert.*shared load 32\/1$/);
  const widths = await page.locator(".lines .level").evaluateAll((all) => all.map((it) => it.offsetWidth));
  assert.equal((await page.locator(".lines .peak").boundingBox()).width.toFixed(), String(Math.max(...widths)));
  assert.ok(new Set(widths).size > 3);
});

test("names stay text", async (t) => {
  // A PTX symbol cannot hold markup until it is demangled; a path or a build log can.
  const page = await open(t, {
    "<script>.ptx": HEADER + kernel("_Z1kI6scriptEvPf", 600000),
    "<img src=x onerror=alert(3)>.ptx": "1 2 3",
    "build.log":
      `ptxas info    : Compiling entry function '${MARKUP}' for 'sm_80'\n` +
      "ptxas info    : Used 32 registers, 360 bytes cmem[0]\n",
  });
  assert.deepEqual(await names(page), ["k<script>", MARKUP]);
  await page.locator("#rows tr").last().click();
  assert.equal(await page.textContent("h2"), MARKUP);
  assert.match(await page.textContent("#notices"), /1 item not checked<img src=x/);
  assert.equal(await page.locator("script").count(), 2);
  assert.equal(await page.locator("img").count(), 0);
});

test("of 5,000 kernels only the rows in reach are built", async (t) => {
  const kernels = Array.from({ length: 5000 }, (_, index) => kernel(`k${index}`, 64 + 8 * index));
  const page = await open(t, { "k.ptx": HEADER + kernels.join("") });
  await page.getByRole("button", { name: "Stack" }).click();
  assert.equal((await names(page))[0], "k4999");
  assert.equal((await names(page)).length, 100);
  await page.locator("#rows tr").last().scrollIntoViewIfNeeded();
  await page.mouse.wheel(0, 2000);
  await page.locator("#rows tr").nth(150).waitFor();
  await page.fill("#filter", "k1234");
  assert.deepEqual(await names(page), ["k1234"]);
});

const corpus = (path) => readFileSync(new URL(`../../corpus/${path}`, import.meta.url));

test("a launch's finding is on its kernel's row, in whichever file", async (t) => {
  const page = await open(t, {
    "k.cuh": "__global__ void fill(float *p) { p[threadIdx.x] = 0; }\n",
    "main.cu": '#include "k.cuh"\nvoid go(float *p) { fill<<<1, 2048>>>(p); }\n',
    "other.cu": "static __global__ void fill(float *p) { *p = 1; }\n",
  });
  await page.fill("#filter", "block-thread-limit");
  assert.equal(await page.textContent("#count"), "1 of 2 kernels");
  assert.match(await page.textContent("#detail"), /k\.cuh.*error: block-thread-limit main\.cu:2/);
});

test("with source and PTX, the rows hold each finding that check has on a kernel", async (t) => {
  const folder = fileURLToPath(new URL("../../corpus/kernels", import.meta.url));
  const checked = spawnSync(process.env.PTXLINT, [folder, "--format", "json"], { encoding: "utf8" });
  const expected = JSON.parse(checked.stdout).diagnostics.filter((found) => found.kernel);
  const page = await open(t, {}, folder);
  const { kernels } = JSON.parse(await page.textContent("#data"));
  const shown = kernels.flatMap((kernel) => kernel.findings);
  const told = (findings) => new Set(findings.map(({ rule, message }) => `${rule} ${message}`));
  assert.ok(expected.length > 0);
  assert.deepEqual(told(shown), told(expected));
});

test("each architecture's row has its own spill", async (t) => {
  const page = await open(t, { "k.fatbin": corpus("binaries/group.fatbin") });
  await page.fill("#filter", "register-spill");
  const spills = new Set();
  for (const row of await page.locator("#rows tr").all()) {
    await row.click();
    const bytes = await row.locator("td").nth(5).textContent();
    assert.match(await page.textContent("#detail"), new RegExp(`spills ${bytes} bytes`));
    spills.add(bytes);
  }
  assert.ok(spills.size > 1);
});

test("instances are told apart, and found by the name that is shown", async (t) => {
  const instance = (size) => kernel(`_Z4scanI70${"T".repeat(70)}Li${size}EEvPT_`, 8);
  const page = await open(t, { "k.ptx": HEADER + instance(4) + instance(48) + kernel("low", 8) });
  const all = ["scan<…4…>", "scan<…48…>", "low"];
  assert.deepEqual(await names(page), all);
  for (const name of all) {
    await page.fill("#filter", name);
    assert.deepEqual(await names(page), [name]);
  }
  await page.fill("#filter", "scan<…>");
  assert.deepEqual(await names(page), all.slice(0, 2));
});

test("Tab goes from the list to the pane, which then scrolls", async (t) => {
  const page = await open(t, THREE);
  await page.locator("#rows tr").first().click();
  await page.keyboard.press("Tab");
  await page.keyboard.press("PageDown");
  await page.waitForFunction("document.getElementById('detail').scrollTop > 0");
  assert.equal(await page.textContent("h2"), "mid");
});

test("the pane, the list and the controls agree, after leaving the page too", async (t) => {
  const page = await open(t, THREE);
  const state = async () => [await page.inputValue("#filter"), await names(page), await page.textContent("h2")];
  await page.fill("#filter", "big");
  assert.deepEqual(await state(), ["big", ["big"], "big"]);
  const link = await page.getByRole("link").evaluate((node) => node.href);
  await page.goto("about:blank");
  await page.goBack();
  assert.deepEqual(await state(), ["big", ["big"], "big"]);
  await page.goto("about:blank");
  await page.goto(link);
  assert.deepEqual(await state(), ["", ["mid", "big", "low"], "big"]);
});

test("a cut or empty list says so, and occupancy has its block size", async (t) => {
  const page = await open(t, THREE, "--top", "2");
  assert.equal(await page.textContent("#count"), "2 of 3 kernels");
  assert.equal(await page.locator("#titles th").nth(9).textContent(), "Block");
  assert.equal(await page.locator("#rows td").nth(9).textContent(), "256");
  await page.fill("#filter", "low");
  assert.match(await page.innerText("#hint"), /No kernel matches.*--top kept only 2/);
  assert.equal(await page.textContent("#detail"), "");
});
