// Lists the items. A POST to /NAME adds one first.
const query = require('./db')

require('http').createServer(async (request, response) => {
  try {
    if (request.method === 'POST') await query(`insert into items values ('${request.url.replace(/\W/g, '')}')`)
    response.end((await query('select name from items order by name')).join(' '))
  } catch (error) {
    response.writeHead(500).end(error.message)
  }
}).listen(3000, '127.0.0.1')
