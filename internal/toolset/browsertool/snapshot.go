package browsertool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hermes/internal/guard/quote"
	"hermes/internal/tool/cdp"
)

const (
	maxFrames = 20
	// How much of a name or a paragraph a compact snapshot and a full one keep.
	compactChars = 200
	fullChars    = 100_000
	maxOptions   = 30 // of a list in a compact one
)

// element is a node that the model can name.
type element struct {
	number  int
	session string
	node    int
	frame   *element // the iframe that it is in, if that has a process of its own
}

// references number the elements of one document. No number is used twice, so that one from an
// earlier page cannot hit something on this one.
type references struct {
	tab      *tab
	document int
	last     int
	all      []*element
	byNode   map[element]*element
	sessions map[string]string // by frame
}

func (r *references) of(e element) *element {
	key := element{session: e.session, node: e.node}
	if r.byNode[key] == nil {
		r.last++
		e.number = r.last
		r.byNode[key], r.all = &e, append(r.all, &e)
	}
	return r.byNode[key]
}

// current forgets the references if t no longer shows their document.
func (b *browser) current(t *tab) *references {
	b.change(func() {
		if b.refs.tab != t || b.refs.document != t.document {
			b.refs = references{tab: t, document: t.document, last: b.refs.last, byNode: map[element]*element{}, sessions: map[string]string{}}
		}
	})
	return &b.refs
}

func (b *browser) find(t *tab, ref string) (*element, error) {
	number, _ := strconv.Atoi(strings.Trim(ref, "@e[] ")) // none has the number 0
	all := b.current(t).all
	if i := slices.IndexFunc(all, func(e *element) bool { return e.number == number }); i >= 0 {
		return all[i], nil
	}
	return nil, fmt.Errorf("this page has no element %s; take a reference such as @e5 from a new browser_snapshot", ref)
}

type axNode struct {
	NodeID            string
	Ignored           bool
	Role, Name, Value value
	ChildIDs          []string
	BackendDOMNodeID  int
	Properties        []struct {
		Name  string
		Value value
	}
}

func (n *axNode) property(name string) string {
	for _, p := range n.Properties {
		if p.Name == name {
			return p.Value.String()
		}
	}
	return ""
}

func oneOf(words, word string) bool { return strings.Contains(" "+words+" ", " "+word+" ") }

const (
	controls = "button link textbox searchbox checkbox radio combobox listbox option menuitem menuitemcheckbox menuitemradio " +
		"slider spinbutton switch tab treeitem DisclosureTriangle Date DateTime InputTime ColorWell"
	// These are named after their content, or have only the browser's own parts inside.
	leaves     = "button link textbox searchbox checkbox radio option menuitem tab slider spinbutton switch DisclosureTriangle Date DateTime InputTime ColorWell image"
	structures = "heading dialog alertdialog alert navigation main form table Iframe image"
	inline     = "StaticText generic none strong emphasis code mark time superscript subscript LabelText Abbr"
)

// outline is a snapshot being written.
type outline struct {
	*browser
	full   bool
	frames int
	text   strings.Builder
	words  string // the text since the last line
	depth  int
	above  string // the name on the last line
}

// snapshot writes the accessibility tree as lines: the controls with their references, and the text between them.
func (b *browser) snapshot(ctx context.Context, t *tab, full bool) (string, error) {
	b.current(t)
	o := &outline{browser: b, full: full}
	err := o.frame(ctx, element{session: t.session}, t.target)
	o.flush()
	return strings.TrimSpace(o.text.String()), err
}

func (o *outline) frame(ctx context.Context, in element, id string) error {
	var tree struct{ Nodes []*axNode }
	if err := o.conn.Call(ctx, in.session, "Accessibility.getFullAXTree", cdp.Params{"frameId": id}, &tree); err != nil || len(tree.Nodes) == 0 {
		return err
	}
	nodes := make(map[string]*axNode, len(tree.Nodes))
	for _, n := range tree.Nodes {
		nodes[n.NodeID] = n
	}
	return o.walk(ctx, in, nodes, tree.Nodes[0])
}

func (o *outline) cut(text string) string {
	return quote.OneLine(text, map[bool]int{true: fullChars, false: compactChars}[o.full])
}

func (o *outline) line(text string) {
	o.text.WriteString(strings.Repeat(" ", min(o.depth, 10)) + text + "\n")
}

// flush marks text as such, so that a page cannot write what looks like a control.
func (o *outline) flush() {
	if words := strings.TrimSuffix(o.cut(o.words), " |"); words != "" && words != "|" && words != o.above {
		o.line("- " + words)
	}
	o.words = ""
}

func (o *outline) walk(ctx context.Context, in element, nodes map[string]*axNode, n *axNode) (err error) {
	role, name := n.Role.String(), o.cut(n.Name.String())
	editable := n.property("editable") != "" && n.property("focusable") == "true"
	control := !n.Ignored && n.BackendDOMNodeID != 0 && (oneOf(controls, role) || role != "RootWebArea" && role != "Iframe" && n.property("focusable") == "true" || editable)
	in.node = n.BackendDOMNodeID
	switch {
	case n.Ignored || role == "":
	case role == "StaticText":
		o.words += n.Name.String()
		return nil
	case role == "ListMarker":
		return nil
	case control || oneOf(structures, role) && (role != "image" || name != ""):
		if o.above = name; strings.TrimSpace(o.words) != "" { // a label is not said twice
			o.flush()
		}
		o.line(o.describe(n, role, name, control, in))
		if o.words = ""; oneOf(leaves, role) || editable {
			return nil
		}
		o.depth++
		defer func() { o.flush(); o.depth-- }()
	case oneOf("cell gridcell columnheader rowheader LayoutTableCell", role):
		defer func() { o.words += " | " }()
	case role == "generic":
		defer func() { o.words += " " }()
	case !oneOf(inline, role):
		o.flush()
		defer o.flush()
	}
	if role == "Iframe" && !n.Ignored {
		return o.iframe(ctx, in)
	}
	for i, id := range n.ChildIDs {
		if role == "MenuListPopup" && i == maxOptions && !o.full {
			o.line(fmt.Sprintf("(%d more; browser_type on the list picks one by its text)", len(n.ChildIDs)-i))
			break
		} else if child := nodes[id]; child != nil && err == nil {
			delete(nodes, id) // so that no tree, however wrong, is walked for ever
			err = o.walk(ctx, in, nodes, child)
		}
	}
	return err
}

func (o *outline) describe(n *axNode, role, name string, control bool, in element) string {
	parts := []string{strings.ToLower(role)}
	if control {
		parts = []string{fmt.Sprintf("@e%d", o.refs.of(in).number), parts[0]}
	}
	if name != "" {
		parts = append(parts, "“"+name+"”")
	}
	if held := o.cut(n.Value.String()); held != "" && role != "link" {
		parts = append(parts, "= “"+held+"”")
	}
	for _, state := range []string{"checked", "selected", "expanded", "pressed", "disabled", "required", "invalid"} {
		if is := n.property(state); is == "true" {
			parts = append(parts, state)
		} else if is == "mixed" {
			parts = append(parts, "partly "+state)
		}
	}
	if target := n.property("url"); o.full && role == "link" && target != "" {
		parts = append(parts, quote.OneLine(target, 500))
	}
	return strings.Join(parts, " ")
}

// iframe goes into a frame, which is a target of its own if it is from another site.
func (o *outline) iframe(ctx context.Context, owner element) error {
	var described struct {
		Node struct {
			FrameID         string
			ContentDocument *struct{}
		}
	}
	err := o.conn.Call(ctx, owner.session, "DOM.describeNode", cdp.Params{"backendNodeId": owner.node}, &described)
	in, id := owner, described.Node.FrameID
	if o.frames++; err == nil && o.frames <= maxFrames && id != "" {
		if described.Node.ContentDocument == nil {
			if o.refs.sessions[id] == "" {
				o.refs.sessions[id], err = o.session(ctx, id)
			}
			in = element{session: o.refs.sessions[id], frame: &owner}
		}
		if err == nil {
			err = o.frame(ctx, in, id)
		}
	}
	if _, unloaded := errors.AsType[*cdp.Error](err); unloaded || o.frames > maxFrames {
		delete(o.refs.sessions, id)
		o.line("(not shown)")
		return nil
	}
	return err
}
