-- Run under the set-up of docs/editors.md: each fault must appear, and go once its line is fixed.

local function errors()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
end

local function await(what, condition)
  assert(vim.wait(60000, condition, 20), what .. ": " .. vim.inspect(vim.diagnostic.get(0)))
end

local function try(file, rule, wrong, right)
  vim.cmd.edit({ file, bang = true })
  await("no error in " .. file, function() return #errors() > 0 end)
  local found = errors()[1]
  local line = vim.api.nvim_buf_get_lines(0, found.lnum, found.lnum + 1, true)[1]
  assert(found.code == rule and line:find(wrong, 1, true), vim.inspect(found))
  vim.api.nvim_buf_set_lines(0, found.lnum, found.lnum + 1, true, { (line:gsub(wrong, right)) })
  await("the error stays in " .. file, function() return #errors() == 0 end)
  io.stdout:write(("%s: %s came and went\n"):format(file, rule))
end

try("deep.ptx", "local-memory-limit", "600000", "64")
try("main.cu", "block-dim-limit", "100", "10")
