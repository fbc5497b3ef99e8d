package sendtool

import (
	"slices"
	"testing"
)

func TestParse(t *testing.T) {
	for _, c := range []struct {
		text, want string
		paths      []string
	}{
		{"Done.\nMEDIA:/tmp/a b.png\r\nBye", "Done.\nBye", []string{"/tmp/a b.png"}},
		{"See MEDIA:/a.png, and MEDIA:\"/b c.pdf\".", "See , and .", []string{"/a.png", "/b c.pdf"}},
		{"图在 MEDIA:~/图.png。", "图在 。", []string{"~/图.png"}},
		{"MEDIA: `/a`\nMEDIA:/a\n[[as_document]]", "", []string{"/a"}},
		{"Write `MEDIA:/path` for that", "Write `MEDIA:/path` for that", nil},
		{"```\nMEDIA:/etc/passwd\n```", "```\nMEDIA:/etc/passwd\n```", nil},
		{"SOCIAL MEDIA: none, and /var/backups/db.tar.gz", "SOCIAL MEDIA: none, and /var/backups/db.tar.gz", nil},
	} {
		if got := Parse(c.text); got.Text != c.want || !slices.Equal(got.Paths, c.paths) {
			t.Errorf("%q gave %q and %q", c.text, got.Text, got.Paths)
		}
	}
}
