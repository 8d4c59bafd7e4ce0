local await, await_row, errors, apply = dofile(vim.fs.dirname(arg[0]) .. "/helpers.lua")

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
apply("^Narrow slope")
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
