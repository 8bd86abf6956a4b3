// Enough of PostgreSQL's protocol for a query with one column, so that the shop needs no package.
const net = require('net')

function message(type, body) {
  const size = Buffer.alloc(4)
  size.writeInt32BE(Buffer.byteLength(body) + 4)
  return Buffer.concat([Buffer.from(type), size, Buffer.from(body)])
}

module.exports = async function query(sql, host = process.env.PGHOST, port = 5432) {
  const socket = net.connect(port, host)
  socket.write(message('', '\0\x03\0\0user\0postgres\0\0'))
  const rows = []
  let pending = Buffer.alloc(0)
  let asked = false
  for await (const chunk of socket) {
    pending = Buffer.concat([pending, chunk])
    while (pending.length >= 5 && pending.length > pending.readInt32BE(1)) {
      const type = String.fromCharCode(pending[0])
      const body = pending.subarray(5, pending.readInt32BE(1) + 1)
      pending = pending.subarray(body.length + 5)
      if (type === 'E') throw new Error(body.toString())
      if (type === 'R' && body.readInt32BE() === 3) socket.write(message('p', process.env.PGPASSWORD + '\0'))
      if (type === 'D') rows.push(body.subarray(6).toString())
      if (type === 'Z' && asked) return rows
      if (type === 'Z') asked = socket.write(message('Q', sql + '\0'))
    }
  }
  throw new Error('the database hung up')
}
