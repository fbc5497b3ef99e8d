package main

import "testing"

func TestASessionGrantUnderABroadRuleCoversOnlyThatAction(t *testing.T) {
	u := newUser(t, shell("$(echo true)"), shell("$(echo true)"), shell("$(echo rm) -r a"),
		call("write_file", `{"path":"~/.bashrc","content":"x"}`), call("write_file", `{"path":"~/.profile","content":"x"}`), say("Done."))
	u.scratch("a")
	term := u.attend("-z", "go")
	for _, answer := range []string{"s", "d", "s", "d"} {
		term.answer("this very one for the [s]ession", answer)
	}
	term.wait()
	equal(t, u.decisions(), "approved:person approved:session grant denied:person approved:person denied:person")
	equal(t, u.read("a/file"), "kept")
}
