-- Run by test_neovim.py on a copy of `WHEEL`, with the plugin on the runtime path.

local complaint
vim.lsp.handlers["window/showMessage"] = function(_, shown)
  if shown.type < vim.lsp.protocol.MessageType.Info then
    complaint = shown.message
  end
end

-- What the user sees. Neovim can hold new hints and lenses and yet go on drawing the old ones.
local function screen()
  vim.cmd.redraw()
  local rows = {}
  for row = 1, vim.o.lines do
    local cells = {}
    for column = 1, vim.o.columns do
      cells[column] = vim.fn.screenstring(row, column)
    end
    rows[row] = table.concat(cells)
  end
  return table.concat(rows, "\n")
end

-- A user's Neovim often redraws between the server's call for new hints and its answer. This one always does.
local refresh_hints = vim.lsp.handlers["workspace/inlayHint/refresh"]
vim.lsp.handlers["workspace/inlayHint/refresh"] = function(...)
  local answer = refresh_hints(...)
  vim.cmd("redraw!")
  return answer
end

local function await(what, look)
  local came = vim.wait(15000, function()
    return complaint ~= nil or look()
  end, 20)
  assert(came and not complaint, complaint or ("timed out waiting for " .. what .. " in\n" .. screen()))
end

local function errors()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
end

-- Waits for a row of the screen that has `words` somewhere after `start`.
local function await_row(start, words)
  await(words, function()
    return screen():find(vim.pesc(start) .. "[^\n]*" .. vim.pesc(words))
  end)
end

vim.o.columns = 160
vim.lsp.config("aporia", { settings = { aporia = { budget = 2000 } } })
vim.cmd.edit(arg[1])
assert(vim.bo.filetype == "aporia")
await_row("let time : s", "∈ [0.2, 6]")
await_row("▶", "Run campaign")

vim.cmd("normal! 7GA + g")
await("a unit error", function()
  return #errors() == 1 and errors()[1].lnum == 6 and errors()[1].code:find("^unit")
end)
vim.cmd.undo()
await("the error to go", function()
  return #errors() == 0
end)

-- Long enough for Neovim to have asked for what an edit calls for. From here on, only the server prompts it.
vim.wait(500)

vim.cmd.AporiaRun()
await("the campaign", function()
  return vim.b.aporia_status == "1 finding"
end)
await_row("input slope", "suspicious 31 to 45")
await_row("require braking", "✗ fails where slope")
await_row("Run again", "1 finding")
assert(errors()[1].code == "rule-violated")

vim.api.nvim_win_set_cursor(0, { 9, 12 })
await("a repair", function()
  local before = vim.b.changedtick
  vim.lsp.buf.code_action({
    apply = true,
    filter = function(action)
      return action.title:find("^Narrow slope") ~= nil
    end,
  })
  return vim.wait(12000, function()
    return vim.b.changedtick ~= before
  end)
end)
await_row("require braking", "the old witness passes now")
await_row("Run again", "out of date")
assert(#errors() == 0)

vim.cmd.AporiaIR()
await("the A-IR", function()
  return #vim.api.nvim_list_wins() == 2
end)

local opened
vim.ui.open = function(path)
  opened = path
end
vim.cmd.AporiaAtlas()
await("the atlas", function()
  return opened ~= nil
end)
assert(table.concat(vim.fn.readfile(opened)):find("<canvas"))

vim.cmd.write()
