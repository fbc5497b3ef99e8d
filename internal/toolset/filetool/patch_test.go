package filetool

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func v4a(body string) string { return "*** Begin Patch\n" + body + "\n*** End Patch\n" }

func TestReplace(t *testing.T) {
	for name, test := range map[string]struct {
		before, old, new string
		all              bool
		after, refusal   string
	}{
		"BOM and CRLF":     {before: bom + "a\r\nb\r\nc", old: "a\nb", new: "x\ny\nz", after: bom + "x\r\ny\r\nz\r\nc"},
		"last line":        {before: "a\r\nb", old: "b", new: "b\nc", after: "a\r\nb\r\nc"},
		"mixed endings":    {before: "a\r\nb\nc\r\n", old: "a\nb\nc\n", new: "a\nB\nB\nc\n", after: "a\r\nB\nB\nc\r\n"},
		"CRLF given":       {before: "a\nb\n", old: "a\r\nb", new: "c\r\nd", after: "c\nd\n"},
		"deletion":         {before: "a\r\nb\r\nc\r\n", old: "b\n", after: "a\r\nc\r\n"},
		"all":              {before: "aaaa", old: "aa", new: "b", all: true, after: "bb"},
		"twice":            {before: "x\na\ny\na\n", old: "a", new: "b", refusal: "1|x\n2|a\n3|y\n--\n3|y\n4|a"},
		"overlapping":      {before: "aaa", old: "aa", new: "b", refusal: "more than once"},
		"other indent":     {before: "x\n\tif a {\n\t\tb()\n", old: "  if a {\n    b()", new: "c", refusal: "2|\tif a {\n3|\t\tb()"},
		"curly quotes":     {before: "say “hi”\n", old: `say "hi"`, new: "c", refusal: "1|say “hi”"},
		"near Chinese":     {before: "x\n每天备份数据库\n", old: "每日备份数据库", new: "c", refusal: "2|每天备份数据库"},
		"absent":           {before: "a\n", old: "zebra", new: "c", refusal: "Nothing there is like it"},
		"GBK, ASCII edit":  {before: "#\xd6\xd0\nport=1\n", old: "port=1", new: "port=2", after: "#\xd6\xd0\nport=2\n"},
		"GBK, other edit":  {before: "#\xd6\xd0\nport=1\n", old: "port", new: "端口", refusal: "not UTF-8"},
		"GBK, second byte": {before: "\x81a\n", old: "a", new: "b", refusal: "not UTF-8"},
		"UTF-16":           {before: "\xff\xfea\x00", old: "a", new: "b", refusal: "UTF-16"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tree{"f": test.before})
			args := patchArgs{Path: "f", OldString: test.old, NewString: &test.new, ReplaceAll: test.all}
			if test.refusal != "" {
				f.refuses("patch", args, test.refusal)
				test.after = test.before
			} else {
				f.call("patch", args)
			}
			f.holds(tree{"f": test.after})
		})
	}
}

func TestReplaceKeepsOtherBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() (s string) {
		for range random.IntN(8) {
			s += []string{"a", "b", "中", "\n", "\r\n"}[random.IntN(5)]
		}
		return s
	}
	for range 3000 {
		head, old, tail, replacement := text(), "<"+text()+">", text(), text()
		d, _ := newDocument(bom + head + old + tail)
		got, err := d.replace(old, replacement, false)
		if err != nil || !strings.HasPrefix(got, bom+head) || !strings.HasSuffix(got, tail) || toLF(got) != toLF(bom+head+replacement+tail) {
			t.Fatalf("%q|%q|%q with %q gave %q, %v", head, old, tail, replacement, got, err)
		}
	}
}

func TestHunks(t *testing.T) {
	for name, test := range map[string]struct{ before, hunks, after, refusal string }{
		"two hunks":        {before: "a\nb\nc\nd\n", hunks: "@@\n a\n-b\n+B\n@@ -4,1 +4,2 @@\n d\n+e", after: "a\nB\nc\nd\ne\n"},
		"mixed endings":    {before: bom + "a\r\nb\nc\r\n", hunks: "-a\n+A\n b\n-c\n+C", after: bom + "A\r\nb\nC\r\n"},
		"no final newline": {before: "a\r\nb", hunks: " b\n+c", after: "a\r\nb\r\nc"},
		"bare blank line":  {before: "a\n\nb\n", hunks: " a\n\n-b\n+c\n", after: "a\n\nc\n"},
		"anchor":           {before: "f():\n x\ng():\n x\nh():\n x\n", hunks: "@@ g(): @@\n- x\n+ y", after: "f():\n x\ng():\n y\nh():\n x\n"},
		"anchor in hunk":   {before: "f():\n x\n", hunks: "@@ f():\n f():\n- x", after: "f():\n"},
		"insert at anchor": {before: "a\nb\n", hunks: "@@ a\n+x", after: "a\nx\nb\n"},
		"append":           {before: "a\n", hunks: "+x", after: "a\nx\n"},
		"end of file":      {before: "a\na\n", hunks: "-a\n+b\n*** End of File", after: "a\nb\n"},
		"ambiguous":        {before: "a\na\n", hunks: "@@ a remark\n-a\n+b", refusal: "more than once"},
		"part of a line":   {before: "x a\n", hunks: "-a\n+b", refusal: "1|x a"},
		"out of order":     {before: "a\nb\n", hunks: "-b\n@@\n-a", refusal: "hunk 2 is out of place"},
		"no sign":          {before: "a\n", hunks: "a\n+b", refusal: "line 3 of the patch"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tree{"f": test.before})
			args := patchArgs{Mode: "patch", Patch: v4a("*** Update File: f\n" + test.hunks)}
			if test.refusal != "" {
				f.refuses("patch", args, test.refusal)
				test.after = test.before
			} else {
				f.call("patch", args)
			}
			f.holds(tree{"f": test.after})
		})
	}
}

const manyFiles = "*** Update File: a\n-1\n+2\n*** Add File: d/new\n+x\n+\n*** Delete File: b\n*** Move File: c -> b\n*** Update File: a\n*** Move to: e\n-2\n+3"

func TestPatchIsAllOrNothing(t *testing.T) {
	before := tree{"a": "1\n", "b": "b", "c": "c"}
	f := newFixture(t, before)
	for last, reason := range map[string]string{
		"*** Update File: e\n-nowhere": "not found", "*** Add File: e": "already exists",
		"*** Delete File: missing": "no such file", "*** Update File: c\n-c": "earlier in the patch",
	} {
		f.refuses("patch", patchArgs{Patch: v4a(manyFiles + "\n" + last)}, reason)
	}
	f.refuses("patch", patchArgs{Patch: "*** Begin Patch\n" + manyFiles}, "cut off")
	f.refuses("patch", patchArgs{Path: "a", OldString: "1"}, "needs path, old_string and new_string")
	f.holds(before)

	result := f.call("patch", patchArgs{Patch: toCRLF(v4a(manyFiles))}).(patchResult)
	f.holds(tree{"b": "c", "d/new": "x\n\n", "e": "3\n"})
	f.equal(result.FilesCreated, []string{f.path("d/new"), f.path("b"), f.path("e")})
	f.equal(strings.Contains(result.Diff, "\n-1\n+2\n"), true)
}

func FuzzV4A(f *testing.F) {
	f.Add(v4a(manyFiles), "1\n")
	f.Add(v4a("*** Update File: f\n@@ a\n a\n\n-b\n+c\n@@\n+d\n*** End of File"), bom+"a\r\n\nb")
	f.Fuzz(func(t *testing.T, patch, content string) {
		operations, err := parseV4A(patch)
		if err != nil {
			return
		}
		for _, op := range operations {
			if op.path == "" {
				t.Fatal("an operation has no path")
			}
			after, err := applyHunks(content, op.hunks)
			if err != nil || strings.Contains(patch, "\r") {
				continue
			}
			for _, h := range op.hunks {
				if want := strings.TrimSuffix(h.side('+'), "\n"); !strings.Contains(toLF(after), want) {
					t.Fatalf("%q lacks %q", after, want)
				}
			}
		}
	})
}
