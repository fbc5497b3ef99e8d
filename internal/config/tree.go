package config

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxNodes bounds what aliases of aliases can grow to.
const maxNodes = 500_000

// node is a YAML value with aliases and merges resolved, which remembers its source.
type node struct {
	key   string    // its key, or its index in a list
	kind  yaml.Kind // 0 for null
	text  string
	plain bool // an unquoted scalar, which may be a number or a boolean
	kids  []*node
	line  int
	from  string // where the variable that supplied it was set, if one did
}

// parseYAML returns the file's top-level mapping, which is empty for an empty file.
func parseYAML(file textFile) (*yaml.Node, error) {
	top := &yaml.Node{Kind: yaml.MappingNode}
	decoder := yaml.NewDecoder(strings.NewReader(file.text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return top, nil
		}
		if err != nil {
			return nil, syntaxError(file, err)
		}
		switch content := document.Content[0]; {
		case isNull(content):
		case len(top.Content) > 0:
			return nil, Finding{Where: atLine(file.path, document.Line), Text: "a second YAML document starts here; remove the --- line"}
		case content.Kind != yaml.MappingNode:
			return nil, Finding{Where: atLine(file.path, content.Line), Text: "expected lines of `key: value`, with a space after the colon"}
		default:
			top = content
		}
	}
}

// syntaxError rewords the parser's complaint, which may quote a password.
func syntaxError(file textFile, err error) error {
	var cause *yaml.LoadError
	if !errors.As(err, &cause) {
		return Finding{Where: file.path, Text: "not valid YAML"}
	}
	message, _, _ := strings.Cut(cause.Message, " '")
	if strings.HasPrefix(message, "did not find") || strings.HasPrefix(message, "could not find") {
		message = cause.Message // it quotes only what was expected
	}
	line := cause.Mark.Line
	if strings.Contains(cause.ContextMsg, "quoted scalar") || strings.Contains(cause.ContextMsg, "simple key") {
		line = cause.ContextMark.Line
	}
	remedy := "check the indentation, close quotes and brackets, and quote a value that holds `: ` or starts with a symbol"
	lines := strings.Split(file.text, "\n")
	line = min(max(line, 1), len(lines))
	for i := line - 1; i >= max(line-2, 0); i-- { // the parser may stumble only on the next line
		if cure := unseenCause(lines[i]); cure != "" {
			line, remedy = i+1, cure
			break
		}
	}
	return Finding{Where: atLine(file.path, line), Text: "not valid YAML (" + message + "); " + remedy}
}

// unseenCause gives the remedy for what a paste leaves behind and an editor hides.
func unseenCause(line string) string {
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		return "remove the ``` lines"
	case strings.Contains(line, ":\u00a0") || strings.HasPrefix(line, "\u00a0"):
		return "replace the no-break space with a plain one"
	}
	return ""
}

func isNull(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.ShortTag() == "!!null" }

// parseTree reads config.yaml.
func parseTree(file textFile) (*node, error) {
	top, err := parseYAML(file)
	if err != nil {
		return nil, err
	}
	return buildTree(file.path, top)
}

func buildTree(path string, top *yaml.Node) (*node, error) {
	b := treeBuilder{path: path}
	tree := b.build(top, 0)
	return tree, b.err
}

type treeBuilder struct {
	path  string
	count int
	err   error
}

func (b *treeBuilder) fail(line int, text string) {
	if b.err == nil {
		b.err = Finding{Where: atLine(b.path, line), Text: text}
	}
}

func (b *treeBuilder) build(y *yaml.Node, depth int) *node {
	if b.count++; b.count > maxNodes || depth > 100 {
		b.fail(y.Line, "values are nested or repeated without end here; remove the alias that refers to itself")
	}
	n := &node{kind: y.Kind, line: y.Line}
	switch {
	case b.err != nil || isNull(y):
		n.kind = 0
	case y.Kind == yaml.AliasNode:
		return b.build(y.Alias, depth+1)
	case y.Kind == yaml.ScalarNode:
		n.text, n.plain = y.Value, y.Style == 0
	case y.Kind == yaml.SequenceNode:
		for i, item := range y.Content {
			kid := b.build(item, depth+1)
			kid.key = strconv.Itoa(i)
			n.kids = append(n.kids, kid)
		}
	default:
		n.kids = b.entries(y, depth+1)
	}
	return n
}

func (b *treeBuilder) entries(mapping *yaml.Node, depth int) []*node {
	var kids, merged []*node
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		kid := b.build(pair[1], depth)
		kid.key, kid.line = pair[0].Value, pair[0].Line
		switch first, repeated := lines[kid.key]; {
		case kid.key == "<<" && kid.kind == yaml.SequenceNode:
			for _, base := range kid.kids {
				merged = append(merged, base.kids...)
			}
		case kid.key == "<<":
			merged = append(merged, kid.kids...)
		case repeated:
			b.fail(kid.line, fmt.Sprintf("%s is also on line %d; keep one of them", printableKey(kid.key), first))
		default:
			lines[kid.key], kids = kid.line, append(kids, kid)
		}
	}
	for _, kid := range merged {
		if _, overridden := lines[kid.key]; !overridden {
			lines[kid.key], kids = kid.line, append(kids, kid)
		}
	}
	return kids
}

// printableKey drops the value from `key:value` or `key=value`, which YAML reads as one key.
func printableKey(key string) string {
	if at := strings.IndexAny(key, ":="); at > 0 {
		return key[:at]
	}
	return key
}

// at follows path down from n, and returns nil where it ends early.
func (n *node) at(path ...string) *node {
	for _, key := range path {
		if n == nil {
			return nil
		}
		i := slices.IndexFunc(n.kids, func(kid *node) bool { return kid.key == key })
		if i < 0 {
			return nil
		}
		n = n.kids[i]
	}
	return n
}

// blank reports whether n says nothing: absent, null or "".
func (n *node) blank() bool {
	return n == nil || n.kind == 0 || n.kind == yaml.ScalarNode && strings.TrimSpace(n.text) == ""
}

// match returns the paths below n that fit pattern, where * stands for any one key.
func (n *node) match(pattern []string) [][]string {
	if len(pattern) == 0 {
		return [][]string{nil}
	}
	var paths [][]string
	for _, kid := range n.kids {
		if pattern[0] == "*" || pattern[0] == kid.key {
			for _, rest := range kid.match(pattern[1:]) {
				paths = append(paths, append([]string{kid.key}, rest...))
			}
		}
	}
	return paths
}

// put places value at path and makes the sections above it. It leaves alone a section
// that the user gave a plain value, for the decoder to complain about.
func (n *node) put(path []string, value *node) {
	for _, key := range path {
		if n.blank() {
			n.kind = yaml.MappingNode
		}
		if n.kind == yaml.ScalarNode {
			return
		}
		kid := n.at(key)
		if kid == nil {
			kid = &node{key: key, line: value.line}
			n.kids = append(n.kids, kid)
		}
		n = kid
	}
	key := n.key
	*n = *value
	n.key = key
}

func (n *node) remove(path []string) {
	parent, key := n.at(path[:len(path)-1]...), path[len(path)-1]
	parent.kids = slices.DeleteFunc(parent.kids, func(kid *node) bool { return kid.key == key })
}

// walk visits everything below n with its path, which is only valid during the visit.
func (n *node) walk(path []string, visit func(path []string, n *node)) {
	if n == nil {
		return
	}
	for _, kid := range n.kids {
		below := append(path, kid.key)
		visit(below, kid)
		kid.walk(below, visit)
	}
}

// same reports whether two trees hold the same values, wherever they were written.
func (n *node) same(other *node) bool {
	return n.kind == other.kind && n.text == other.text &&
		slices.EqualFunc(n.kids, other.kids, func(a, b *node) bool { return a.key == b.key && a.same(b) })
}

func split(key string) []string   { return strings.Split(key, ".") }
func dotted(path []string) string { return strings.Join(path, ".") }

// under returns path with key added, sharing nothing with path.
func under(path []string, key string) []string { return append(slices.Clip(path), key) }

// fits reports whether path matches the dotted pattern, where * stands for any one key.
func fits(pattern string, path []string) bool {
	return slices.EqualFunc(split(pattern), path, func(want, key string) bool { return want == "*" || want == key })
}
