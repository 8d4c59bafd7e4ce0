local await, await_row, errors, apply = dofile(vim.fs.dirname(arg[0]) .. "/helpers.lua")

vim.cmd.edit(arg[1])
await_row("▶", "Run campaign")
vim.cmd("4substitute/input t/input time/")
await("an error in the contract", function()
  return #errors() > 0
end)
vim.cmd.undo()
await("the error to go", function()
  return #errors() == 0
end)

vim.cmd.AporiaRun()
await_row("return 1 - math.exp(-t)", "✗ inaccurate")
await_row("Run again", "1 finding")
vim.api.nvim_win_set_cursor(0, { 6, 13 })
apply("expm1")
await_row("Run again", "out of date")
vim.cmd.AporiaRun()
await_row("Run again", "no findings")
vim.cmd.write()
