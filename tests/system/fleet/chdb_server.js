// Serves chdb, ClickHouse's current engine as a library, on loopback, as far as hindstat uses HTTP.
// Arguments: the package's folder, a folder for data, and the port.
'use strict';
const fs = require('fs');
const http = require('http');
const path = require('path');

const [packageFolder, folder, port] = process.argv.slice(2);
const session = new (require(packageFolder).Session)(path.join(folder, 'data'));

function perform(request, body) {
    for (const [name, value] of new URL(request.url, 'http://localhost').searchParams)
        if (name !== 'default_format')
            session.query(`SET ${name} = '${value}'`);
    const insert = /^(INSERT INTO \S+) FORMAT Native\n/.exec(body.toString('latin1', 0, 300));
    if (!insert)
        return session.query(body.toString(), 'TabSeparated');
    const file = path.join(folder, 'block');
    fs.writeFileSync(file, body.subarray(insert[0].length));
    return session.query(`${insert[1]} FROM INFILE '${file}' FORMAT Native`);
}

http.createServer((request, response) => {
    const pieces = [];
    request.on('data', piece => pieces.push(piece));
    request.on('end', () => {
        try {
            response.end(perform(request, Buffer.concat(pieces)) ?? '');
        } catch (error) {
            response.statusCode = 500;
            response.end(error.message);
        }
    });
}).listen(Number(port), '127.0.0.1');
