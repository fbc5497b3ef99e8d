package risk

import (
	"slices"
	"testing"
)

func TestMayChange(t *testing.T) {
	at := Place{Dir: "/srv/app", Home: "/home/me"}
	for want, lines := range map[bool][]string{
		false: {"ls -l | grep x 2>/dev/null", `echo "rm -rf x" >&2`, "git status && git diff", "sudo cat a", "find . -name x -exec cat {} +", "cd /tmp; pwd"},
		true: {"rm a", "mv a b", "sed -i s/a/b/ f", "echo x > f", "echo x >> f", "git reset --hard", "git -C . checkout .", "make", "./run.sh", "$X",
			"sudo sh -c 'truncate -s0 f'", "echo $(rm a)", "find . -delete", "find . -exec rm {} +", "ls | xargs rm", "sort -o f f", "cat a | tee b", `cd "$D" && make`, "if (", "python3 x.py"},
	} {
		for _, line := range lines {
			if got := MayChange(line, at); len(got.Dirs) > 0 != want {
				t.Errorf("%s: %+v, want %v", line, got, want)
			}
		}
	}
	got := MayChange("cd ../lib && sed -i s/a/b/ /etc/app.conf && rm -r old", at)
	if !slices.Equal(got.Dirs, []string{"/srv/lib"}) || !slices.Contains(got.Files, "/etc/app.conf") || !slices.Equal(got.Removed, []string{"/srv/lib/old"}) {
		t.Errorf("%+v", got)
	}
}
