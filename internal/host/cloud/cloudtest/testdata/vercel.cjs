// Makes, through Vercel's own SDK, every kind of request that the driver makes.
const { PassThrough } = require('node:stream')
const { Sandbox } = require('@vercel/sandbox')
const [url, token] = process.argv.slice(2)
const access = {
  token, teamId: 'team_1', projectId: 'prj_1',
  fetch: (address, { dispatcher, ...options }) => fetch(url + new URL(address).pathname + new URL(address).search, options),
}

async function output(command) {
  const streams = { stdout: '', stderr: '' }
  for await (const line of command.logs()) streams[line.stream] += line.data
  return streams
}

async function main() {
  let box = await Sandbox.create({
    ...access, name: 'box', image: 'vercel/sandbox/node:24', timeout: 600000, resources: { vcpus: 1 }, tags: { a: 'b' },
    networkPolicy: 'deny-all', persistent: true, snapshotExpiration: 0, keepLastSnapshots: { count: 1 },
  })
  await box.extendTimeout(60000)
  console.log(box.status, box.currentSession().networkPolicy, box.currentSession().timeout)

  const stdin = new PassThrough()
  const command = await box.runCommand({ cmd: 'sh', args: ['-c', 'echo got $(cat); echo oops >&2; echo kept >~/file'], stdin, detached: true })
  stdin.end('typed')
  const { stdout, stderr } = await output(command)
  console.log(`stdout: ${stdout}stderr: ${stderr.trim()}`)

  console.log((await box.stop()).status)
  box = await Sandbox.get({ ...access, name: 'box', resume: false })
  await box.update({ resources: { vcpus: 2 }, timeout: 600000 })
  box = await Sandbox.get({ ...access, name: 'box', resume: true })
  const read = await output(await box.runCommand({ cmd: 'sh', args: ['-c', 'cat ~/file'], detached: true }))
  console.log(box.currentSession().vcpus, read.stdout.trim())
  await box.delete()
  await Sandbox.get({ ...access, name: 'box' }).catch(error => console.log(error.response.status))
}
main()
