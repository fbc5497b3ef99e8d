package slack

import "testing"

func TestReadable(t *testing.T) {
	for text, want := range map[string]string{
		"<@UBOT> ping <http://db.test|db.test> &amp;lt;":     "ping db.test &lt;",
		"ask <@U1> in <#C1|ops>, <!here> <!subteam^S1|@dba>": "ask @ann in #ops, @here @dba",
		"<https://a.test/?b&amp;c> <https://a.test|docs>":    "https://a.test/?b&c docs (https://a.test)",
		"<mailto:a@b.test|a@b.test> <> <":                    "a@b.test  <",
	} {
		if got, _ := readable(text, "UBOT", func(string) string { return "ann" }); got != want {
			t.Errorf("%q gives %q", text, got)
		}
	}
}
