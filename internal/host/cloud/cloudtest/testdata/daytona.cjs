// Makes, through Daytona's own SDK, every kind of request that the driver makes.
const { Daytona } = require('@daytona/sdk')
const [apiUrl, apiKey] = process.argv.slice(2)

async function main() {
  const daytona = new Daytona({ apiUrl, apiKey, target: 'us', useDeprecatedPolling: true })
  let box = await daytona.create({
    name: 'box', image: 'debian:13', labels: { a: 'b' }, resources: { cpu: 1, memory: 5, disk: 10 },
    autoStopInterval: 10, autoDeleteInterval: -1, networkBlockAll: true,
  })
  console.log(box.state)
  await box.refreshActivity()

  await box.process.createSession('s')
  const { cmdId } = await box.process.executeSessionCommand('s', {
    command: 'read word; echo got $word; echo oops >&2; echo kept >~/file', runAsync: true, suppressInputEcho: true,
  })
  let out = '', err = ''
  const logs = box.process.getSessionCommandLogs('s', cmdId, text => out += text, text => err += text)
  await box.process.sendSessionCommandInput('s', cmdId, 'typed')
  await logs
  console.log(`out: ${out}err: ${err.trim()}`)
  await box.process.deleteSession('s')

  await box.stop()
  await box.resize({ cpu: 2 })
  box = await daytona.get('box')
  console.log(box.state, box.cpu)
  await box.start()
  console.log((await box.process.executeCommand('cat ~/file')).result.trim())
  await box.delete(60, true)
  await daytona.get('box').catch(error => console.log(error.name))
}
main()
