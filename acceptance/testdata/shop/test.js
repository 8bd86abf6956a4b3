const assert = require('assert')
const query = require('./db')

async function main() {
  for (const [host, port] of [['db', 5432], ['shop-db', 5432], ['localhost', 5433]]) {
    assert.deepStrictEqual(await query("select name from items where name = 'tea'", host, port), ['tea'])
  }
  console.log('passed')
}

main()
