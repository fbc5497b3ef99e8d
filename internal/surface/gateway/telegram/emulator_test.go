package telegram

import (
	"bufio"
	"os/exec"
	"testing"

	"hermes/internal/realtest"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/surface/gateway/platform/platformtest"
)

// emulatedUser prints the server's port, asks, presses the answer's button, and prints the edited answer.
const emulatedUser = `
const server = new (require(process.argv[1]))({host: '127.0.0.1', storeTimeout: 600});
server.config.port = 0;
const next = event => new Promise(resolve => server.once(event, resolve));
process.stdin.on('end', () => process.exit()).resume();
(async () => {
	await server.start();
	const port = server.server.address().port;
	server.config.apiURL = 'http://127.0.0.1:' + port;
	const user = server.getClient('1:abc', {userId: 7, chatId: 7});
	const answered = next('AddedBotMessage'), edited = next('EditedMessageText');
	await user.sendCommand(user.makeCommand('/new@TestNameBot 你好'));
	console.log(port);
	await answered;
	const answer = () => server.storage.botMessages[0].message;
	console.log(answer().text);
	await user.sendCallback(user.makeCallbackQuery(answer().reply_markup.inline_keyboard[0][0].callback_data));
	await edited;
	console.log(answer().text);
})();
`

// npm's telegram-test-api is a reading of the Bot API that is not ours.
func TestAgainstTheEmulator(t *testing.T) {
	node := exec.Command(realtest.Program(t, "node"), "-e", emulatedUser, realtest.Installed(t, "node/node_modules/telegram-test-api"))
	node.Env, node.Stderr = []string{}, t.Output() // with no proxy
	stdin, _ := node.StdinPipe()
	stdout, _ := node.StdoutPipe()
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stdin.Close()
		_ = node.Wait()
	})
	lines := bufio.NewScanner(stdout)
	line := func() string {
		if !lines.Scan() {
			t.Fatal("the emulator ended")
		}
		return lines.Text()
	}
	bot := platformtest.NewBot(t, New, "TELEGRAM_BOT_TOKEN=1:abc", "TELEGRAM_BASE_URL=http://127.0.0.1:"+line())
	bot.Start()
	m := bot.Next()
	if m.Text != "/new 你好" || m.From.ID != "7" || m.ChatType != platform.Direct {
		t.Errorf("got %+v", m)
	}
	id := bot.Post(m.At, "Run `a<b`?", platform.Button{Label: "Yes", Data: "q:1"})
	if got := line(); got != "Run <code>a&lt;b</code>?" {
		t.Errorf("the user got %q", got)
	}
	bot.Await("the click", func() bool { return len(bot.Log().Clicks) > 0 })
	if err := bot.Edit(t.Context(), m.At, id, platform.Outgoing{Piece: bot.Format("**" + bot.Log().Clicks[0].Data + "**")[0]}); err != nil {
		t.Fatal(err)
	}
	if got := line(); got != "<b>q:1</b>" {
		t.Errorf("the edit reads %q", got)
	}
}
