-- Edits main.halo through Neovim's own client, and prints what it saw as JSON.
-- setup.lua is the block in docs/editors.md, so the manual is what is tested.
dofile('setup.lua')

local function await(what, condition)
  assert(vim.wait(90000, condition, 10), 'gave up waiting for ' .. what)
end

local function line(number)
  return vim.api.nvim_buf_get_lines(0, number - 1, number, true)[1]
end

local function move_to(number, word)
  vim.api.nvim_win_set_cursor(0, { number, line(number):find(word, 1, true) - 1 })
end

local function ask(method)
  local client = vim.lsp.get_clients({ name = 'halo' })[1]
  return client:request_sync(method, vim.lsp.util.make_position_params(0, client.offset_encoding), 90000).result
end

local seen = {}
vim.cmd('filetype on')
vim.cmd.edit('main.halo')
await('the server', function() return #vim.lsp.get_clients({ bufnr = 0 }) == 1 end)

move_to(4, 'ency')
vim.cmd('normal! x')
await('a diagnostic', function() return #vim.diagnostic.get(0) == 1 end)
local diagnostic = vim.diagnostic.get(0)[1]
seen.marked = line(diagnostic.lnum + 1):sub(diagnostic.col + 1, diagnostic.end_col)

vim.lsp.buf.code_action({ apply = true })
await('the quick fix', function() return #vim.diagnostic.get(0) == 0 end)
seen.mended = line(4)

move_to(4, 'urgency')
seen.hover = ask('textDocument/hover').contents.value
seen.completions = vim.tbl_map(function(item) return item.label end, ask('textDocument/completion'))
await('colours', function()
  local token = (vim.lsp.semantic_tokens.get_at_pos(0, 2, 0) or {})[1]
  seen.token = token and token.type
  return token ~= nil
end)

vim.lsp.buf.rename('rank')
await('the rename', function() return line(4):find('rank') ~= nil end)

vim.api.nvim_buf_set_lines(0, 2, 3, true, { 'pipeline   Show(ticket:Ticket):' })
vim.lsp.buf.format({ timeout_ms = 90000 })

move_to(3, 'Ticket')
vim.lsp.buf.definition()
await('the jump', function() return vim.fn.expand('%:t') == 'shared.halo' end)
seen.definition = vim.api.nvim_get_current_line()

vim.cmd('silent wall')
io.stdout:write(vim.json.encode(seen))
