local M = {}

local NO_SERVER = "Aporia's server is not running for this buffer. It needs a .ap, .py or .c file, and the aporia command on "
  .. "PATH: run `uv tool install .` in a clone of Aporia."

-- The server takes a fraction of this to start, so `nvim model.ap +AporiaRun` works.
local START_MILLISECONDS = 5000

local function client_of(buffer)
  local function attached()
    return vim.lsp.get_clients({ name = "aporia", bufnr = buffer })[1]
  end
  if vim.list_contains(vim.lsp.config.aporia.filetypes, vim.bo[buffer].filetype) then
    vim.wait(START_MILLISECONDS, function()
      return attached() ~= nil or vim.fn.executable(vim.lsp.config.aporia.cmd[1]) == 0
    end, 20)
  end
  return attached()
end

-- If a command gives nothing, the server has told the user why.
local function request(buffer, command, arguments, on_result)
  local client = client_of(buffer)
  if not client then
    return vim.notify(NO_SERVER, vim.log.levels.ERROR)
  end
  client:request("workspace/executeCommand", { command = command, arguments = arguments }, function(failure, result)
    if failure then
      vim.notify("Aporia: " .. failure.message, vim.log.levels.ERROR)
    elseif result and on_result then
      on_result(result)
    end
  end, buffer)
end

-- In a Python or C file, it is about the function of that name, or else the one at the cursor.
local function execute(buffer, name, command, on_result)
  request(buffer, command, { vim.uri_from_bufnr(buffer), name or vim.fn.line(".") - 1 }, on_result)
end

function M.run(buffer)
  execute(buffer, nil, "aporia.run", function(report)
    if report.verdict and vim.api.nvim_buf_is_valid(buffer) then
      vim.notify("Aporia: " .. (vim.b[buffer].aporia_status or ""))
    end
  end)
end

function M.cancel(buffer)
  request(buffer, "aporia.cancel", { vim.uri_from_bufnr(buffer) })
end

function M.show_atlas(buffer, name)
  execute(buffer, name, "aporia.atlas", function(page)
    local path = vim.fn.tempname() .. ".html"
    -- Nothing can reach a browser's tab, so the page says that it does not follow.
    local copy = os.date('<p class="note">A copy from %H:%M, which does not follow later edits or runs.</p>')
    local html = page.html:gsub("</header>", copy .. "</header>", 1)
    vim.fn.writefile(vim.split(html, "\n"), path)
    local _, failure = vim.ui.open(path)
    vim.notify(failure and ("Aporia: open " .. path .. " in a browser") or "Aporia: the atlas is in your browser")
  end)
end

-- By buffer: the `uri` and `name` of what each A-IR window shows, and its `text`.
local listings = {}

local function write_listing(buffer, notice)
  local text = (notice ~= "" and notice .. "\n\n" or "") .. listings[buffer].text
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.split(text, "\n", { trimempty = true }))
  vim.bo[buffer].modifiable = false
end

local function listings_of(uri, name)
  return vim.tbl_filter(function(buffer)
    return vim.api.nvim_buf_is_valid(buffer) and listings[buffer].uri == uri and listings[buffer].name == name
  end, vim.tbl_keys(listings))
end

function M.show_ir(buffer)
  execute(buffer, nil, "aporia.listing", function(answer)
    local uri, name = vim.uri_from_bufnr(buffer), answer["function"]
    local shown = listings_of(uri, name)[1]
    if not shown then
      shown = vim.api.nvim_create_buf(false, true)
      vim.bo[shown].bufhidden = "wipe"
      vim.api.nvim_open_win(shown, false, { split = "right" })
    end
    listings[shown] = { uri = uri, name = name, text = answer.text }
    write_listing(shown, "")
  end)
end

local function refresh_lens(buffer, state)
  local lenses, filter = vim.lsp.codelens, { bufnr = buffer }
  if not lenses.enable then -- before Neovim 0.12
    lenses.refresh(filter)
  elseif state ~= vim.b[buffer].aporia_state and lenses.is_enabled(filter) then
    -- Once a buffer has been edited, Neovim 0.12 ignores the server's call to refresh until lenses start anew.
    lenses.enable(false, filter)
    lenses.enable(true, filter)
  end
  vim.b[buffer].aporia_state = state
end

-- Hints and lenses are turned on for all of a buffer's servers at once, so not before there is something to show.
local function take_up(buffer)
  vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
  if vim.lsp.codelens.enable then
    vim.lsp.codelens.enable(true, { bufnr = buffer })
  end
end

-- A Python file whose units are only annotated has nothing to run, and so gets no status. It may still have hints.
function M.on_attach(client, buffer)
  local function look()
    if vim.b[buffer].aporia_status ~= nil or vim.b[buffer].aporia_has_hints then
      return
    end
    local last = { line = vim.api.nvim_buf_line_count(buffer), character = 0 }
    local range = { start = { line = 0, character = 0 }, ["end"] = last }
    local params = { textDocument = vim.lsp.util.make_text_document_params(buffer), range = range }
    client:request("textDocument/inlayHint", params, function(_, hints)
      if hints and #hints > 0 and vim.api.nvim_buf_is_loaded(buffer) then
        vim.b[buffer].aporia_has_hints = true
        vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
      end
    end, buffer)
  end
  if vim.bo[buffer].filetype == "python" then
    vim.schedule(look)
    vim.api.nvim_create_autocmd({ "InsertLeave", "BufWritePost" }, { buffer = buffer, callback = look })
  end
end

-- Keeps b:aporia_status, for a status line.
function M.on_status(status)
  for _, result in ipairs(status.results) do
    for _, shown in ipairs(type(result.listing) == "string" and listings_of(status.uri, result["function"]) or {}) do
      write_listing(shown, result.listing)
    end
  end
  local buffer = vim.uri_to_bufnr(status.uri)
  if vim.api.nvim_buf_is_loaded(buffer) then
    if vim.b[buffer].aporia_status == nil then
      take_up(buffer)
    end
    vim.b[buffer].aporia_status = status.summary
    vim.cmd.redrawstatus()
    refresh_lens(buffer, status.summary:gsub("[%d,]+ of [%d,]+ runs", "") .. status.state)
  end
end

return M
