package profile

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/llm/llmtest"
	"hermes/internal/turn"
)

func TestEachListedModelCanBePicked(t *testing.T) {
	server := llmtest.NewServer(llmtest.Script())
	defer server.Close()
	env := config.Env{"HOME": t.TempDir(), "HERMES_HOME": t.TempDir(), "DEEPSEEK_API_KEY": "not-a-real-key"}
	settings := fmt.Sprintf(`model: {provider: custom, base_url: %s, default: big, aliases: {quick: small}}
fallback_providers:
- {model: spare}
- {provider: deepseek, model: deepseek-chat}
- {model: unnameable, base_url: "%[1]s/other"}
`, server.URL)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.WriteFile(filepath.Join(env["HERMES_HOME"], "config.yaml"), []byte(settings), 0o600))
	home, err := config.FindHome(env, "")
	must(err)
	cfg, err := config.Load(home, env)
	must(err)
	p, err := Open(cfg, Overrides{})
	must(err)
	defer p.Close()
	chat, _, err := p.Chat(t.Context(), Opening{Surface: "cli", Dir: env["HOME"]})
	must(err)
	defer chat.Close("")

	options := chat.Models(t.Context())
	const want = "[{big default true} {quick alias of small false} {spare fallback false} {deepseek:deepseek-chat fallback false} {scripted listed by custom false}]"
	if got := fmt.Sprint(options); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	for _, option := range options {
		must(chat.Send(t.Context(), agent.Input{Caller: turn.Caller{Role: turn.Admin}, Text: "/model " + option.Name}, func(turn.Event) {}))
		if now := chat.Models(t.Context()); now[0].Name != option.Name || !now[0].Current || len(now) != len(options) {
			t.Errorf("after picking %s, the list is %v", option.Name, now)
		}
	}
}
