-- Run by test_neovim.py on a copy of `WHEEL`, with the plugin on the runtime path.

local complaint
vim.lsp.handlers["window/showMessage"] = function(_, shown)
  complaint = shown.message
end

local function await(what, look)
  local came = vim.wait(120000, function()
    return complaint ~= nil or look()
  end, 20)
  assert(came and not complaint, complaint or ("timed out waiting for " .. what))
end

local function errors()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
end

local function await_hint(line, words)
  await(words, function()
    return vim.iter(vim.lsp.inlay_hint.get({ bufnr = 0 })):any(function(each)
      return each.inlay_hint.position.line == line - 1 and each.inlay_hint.label:find(words, 1, true)
    end)
  end)
end

vim.lsp.config("aporia", { settings = { aporia = { budget = 2000 } } })
vim.cmd.edit(arg[1])
assert(vim.bo.filetype == "aporia")
await_hint(7, ": s")

vim.cmd("normal! 7GA + g")
await("a unit error", function()
  return #errors() == 1 and errors()[1].lnum == 6 and errors()[1].code:find("^unit")
end)
vim.cmd.undo()
await("the error to go", function()
  return #errors() == 0
end)

vim.cmd.AporiaRun()
await("the campaign", function()
  return vim.b.aporia_status == "1 finding"
end)
await_hint(3, "suspicious 31 to 45")
await_hint(9, "✗ fails where slope")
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
await_hint(9, "the old witness passes now")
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
