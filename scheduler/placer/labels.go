package placer

// postings is a set of nodes that costs memory only where it has members.
type postings struct{ sparse[uint64] }

func (p *postings) put(n *Node, member bool) {
	nodes := p.get(n.block) &^ n.bit
	if member {
		nodes |= n.bit
	}
	p.set(n.block, nodes, nodes != 0)
}

// label indexes the nodes that carry one key.
type label struct {
	carriers postings
	// byValue is nil until a request names the key: most are never asked for.
	byValue map[string]*postings
}

func (l *label) putValue(value string, n *Node, member bool) {
	p := l.byValue[value]
	if p == nil {
		p = new(postings)
		l.byValue[value] = p
	}
	if p.put(n, member); len(p.blocks) == 0 {
		delete(l.byValue, value)
	}
}

// putLabels enters a node under its labels, or strikes it out.
func (c *Cluster) putLabels(n *Node, member bool) {
	for key, value := range n.Labels {
		l := c.labels[key]
		if l == nil {
			l = new(label)
			c.labels[key] = l
		}
		if l.byValue != nil {
			l.putValue(value, n, member)
		}
		if l.carriers.put(n, member); len(l.carriers.blocks) == 0 {
			delete(c.labels, key)
		}
	}
}

// nobody is the empty set. It is never written.
var nobody postings

// carriers returns the nodes that have a label.
func (c *Cluster) carriers(key string) *postings {
	if l := c.labels[key]; l != nil {
		return &l.carriers
	}
	return &nobody
}

// labelled returns the nodes on which a label has one value.
func (c *Cluster) labelled(key, value string) *postings {
	l := c.labels[key]
	if l == nil {
		return &nobody
	}
	if l.byValue == nil {
		l.byValue = map[string]*postings{}
		for i, block := range l.carriers.blocks {
			for n := range c.members(block, l.carriers.values[i]) {
				l.putValue(n.Labels[key], n, true)
			}
		}
	}
	if p := l.byValue[value]; p != nil {
		return p
	}
	return &nobody
}

// labelledAny returns the nodes on which a label has one of some values.
func (c *Cluster) labelledAny(key string, values []string) *postings {
	if len(values) == 1 {
		return c.labelled(key, values[0])
	}
	all := &c.scratch.union
	all.clear()
	for _, value := range values {
		p := c.labelled(key, value)
		for i, block := range p.blocks {
			all.include(block, p.values[i])
		}
	}
	size := min(all.count, len(all.words))
	union := &postings{sparse[uint64]{make([]int, 0, size), make([]uint64, 0, size)}}
	for block, nodes := range all.words {
		if nodes != 0 {
			union.blocks, union.values = append(union.blocks, block), append(union.values, nodes)
		}
	}
	return union
}
