package resources

import (
	"math"
	"slices"
)

// Pool is the books of one node or bundle: how much of each resource is free
// and, for accelerators, on which device.
type Pool struct {
	accounts []account
}

// account is one resource's part of the books.
type account struct {
	name        string
	total, free Quantity
	devices     []Quantity // what is free on each; nil unless an accelerator
}

// Grant is what one piece of work took from a pool.
type Grant struct {
	Amounts Vector
	Devices []Share
}

// Share is a part, or all, of one device.
type Share struct {
	Name     string
	Device   int
	Quantity Quantity
}

// NewPool returns a pool in which all of total is free.
func NewPool(total Vector) *Pool {
	p := &Pool{accounts: make([]account, len(total))}
	for i, a := range total {
		acc := account{name: a.Name, total: a.Quantity, free: a.Quantity}
		if IsAccelerator(a.Name) {
			for left := min(a.Quantity, Units(MaxDevices)); left > 0; left -= One {
				acc.devices = append(acc.devices, min(left, One))
			}
		}
		p.accounts[i] = acc
	}
	return p
}

// Clone returns an independent copy.
func (p *Pool) Clone() *Pool {
	clone := &Pool{accounts: slices.Clone(p.accounts)}
	for i := range clone.accounts {
		clone.accounts[i].devices = slices.Clone(clone.accounts[i].devices)
	}
	return clone
}

func (p *Pool) find(name string) *account {
	for i := range p.accounts {
		if p.accounts[i].name == name {
			return &p.accounts[i]
		}
	}
	return nil
}

// Free returns how much of a resource is free, summed over devices. It is
// negative after [Pool.Claim] has taken more than there was.
func (p *Pool) Free(name string) Quantity {
	if acc := p.find(name); acc != nil {
		return acc.free
	}
	if IsImplicit(name) {
		return One
	}
	return 0
}

// Available returns all that is free of the declared resources.
func (p *Pool) Available() Vector {
	free := make(Vector, 0, len(p.accounts))
	for _, acc := range p.accounts {
		if acc.free > 0 && !IsImplicit(acc.name) {
			free = append(free, Amount{acc.name, acc.free})
		}
	}
	return free
}

// Devices returns what is free on each device of an accelerator. The caller
// must not change the slice, or keep it across a change to the pool.
func (p *Pool) Devices(name string) []Quantity {
	if acc := p.find(name); acc != nil {
		return acc.devices
	}
	return nil
}

// AppendLargest appends, for each resource in the books, the largest amount
// that [Pool.Has]. It is zero or less for one that is used up.
func (p *Pool) AppendLargest(amounts []Amount) []Amount {
	for i := range p.accounts {
		amounts = append(amounts, Amount{p.accounts[i].name, p.accounts[i].largest()})
	}
	return amounts
}

func (acc *account) largest() Quantity {
	if acc.devices == nil {
		return acc.free
	}
	var whole, sliver Quantity
	for _, free := range acc.devices {
		whole += max(free, 0) / One * One
		sliver = max(sliver, free)
	}
	return min(acc.free, max(whole, sliver))
}

// AppendDevicesAfter appends what [Pool.Devices] would return if an amount,
// which must be free in sum, were taken.
func (p *Pool) AppendDevicesAfter(devices []Quantity, taken Amount) []Quantity {
	start := len(devices)
	devices = append(devices, p.Devices(taken.Name)...)
	after := account{devices: devices[start:]}
	for left := taken.Quantity; left > 0 && len(after.devices) > 0; {
		_, part := after.takePart(left)
		left -= part
	}
	return devices
}

// Fits reports whether [Pool.Take] would succeed.
func (p *Pool) Fits(need Vector) bool {
	_, short := p.Lacks(need)
	return !short
}

// Lacks returns the first amount of need that could not be taken, if there is one.
func (p *Pool) Lacks(need Vector) (Amount, bool) {
	for _, a := range need {
		if !p.Has(a) {
			return a, true
		}
	}
	return Amount{}, false
}

// Has reports whether one amount could be taken. Free slivers of several
// devices do not add up to a larger request.
func (p *Pool) Has(need Amount) bool {
	acc := p.find(need.Name)
	switch {
	case acc == nil:
		return need.Quantity <= One && IsImplicit(need.Name)
	case acc.free < need.Quantity:
		return false
	}
	return acc.devices == nil || acc.copies(need.Quantity) > 0
}

// Copies returns how many times over need could be taken.
func (p *Pool) Copies(need Vector) int {
	copies := math.MaxInt32
	for _, a := range need {
		if acc := p.find(a.Name); acc != nil {
			copies = min(copies, acc.copies(a.Quantity))
		} else {
			copies = min(copies, int(p.Free(a.Name)/a.Quantity))
		}
	}
	return copies
}

func (acc *account) copies(need Quantity) int {
	if acc.devices == nil {
		return int(max(acc.free, 0) / need)
	}
	count := 0
	for _, free := range acc.devices {
		count += int(max(free, 0) / min(need, One))
	}
	return count / int((need+One-1)/One)
}

// Take takes all of need or nothing. Like a raylet, it gives a whole request
// the first untouched devices and a fraction the tightest device that holds it.
func (p *Pool) Take(need Vector) (Grant, bool) {
	if !p.Fits(need) {
		return Grant{}, false
	}
	grant := Grant{Amounts: need}
	for _, a := range need {
		grant.Devices = p.open(a.Name).take(a.Quantity, grant.Devices)
	}
	return grant, true
}

// TakeUpTo takes as much of limit as is free. It stands in for use of which
// only the sum is known, so it gathers slivers where no device holds the rest.
func (p *Pool) TakeUpTo(limit Vector) Grant {
	var grant Grant
	for _, a := range limit {
		if a.Quantity = min(a.Quantity, p.Free(a.Name)); a.Quantity > 0 {
			grant.Amounts = append(grant.Amounts, a)
			grant.Devices = p.open(a.Name).take(a.Quantity, grant.Devices)
		}
	}
	return grant
}

// take removes an amount that is free in sum, and appends the devices it used.
func (acc *account) take(amount Quantity, shares []Share) []Share {
	acc.free -= amount
	for acc.devices != nil && amount > 0 {
		device, part := acc.takePart(amount)
		amount -= part
		shares = append(shares, Share{acc.name, device, part})
	}
	return shares
}

// takePart takes as much of an amount as one device gives.
func (acc *account) takePart(amount Quantity) (device int, part Quantity) {
	device = acc.deviceFor(min(amount, One))
	part = min(amount, acc.devices[device])
	acc.devices[device] -= part
	return device, part
}

// deviceFor returns the tightest device that holds need, or else the roomiest.
func (acc *account) deviceFor(need Quantity) int {
	best := 0
	for i, free := range acc.devices {
		if held := acc.devices[best]; held < need && free > held || need <= free && free < held {
			best = i
		}
	}
	return best
}

// Claim takes exactly what a grant names, free or not. It restores a grant
// that was made earlier.
func (p *Pool) Claim(grant Grant) { p.adjust(grant, -1) }

// Give returns a grant to the pool.
func (p *Pool) Give(grant Grant) { p.adjust(grant, +1) }

func (p *Pool) adjust(grant Grant, sign Quantity) {
	for _, a := range grant.Amounts {
		acc := p.open(a.Name)
		if acc == nil {
			continue // the node has been resized since
		}
		acc.free += sign * a.Quantity
		if acc.free == acc.total && IsImplicit(a.Name) {
			p.accounts = slices.DeleteFunc(p.accounts, func(acc account) bool { return acc.name == a.Name })
		}
	}
	for _, share := range grant.Devices {
		if devices := p.Devices(share.Name); share.Device >= 0 && share.Device < len(devices) {
			devices[share.Device] += sign * share.Quantity
		}
	}
}

// open returns a resource's account, starting one for an implicit resource.
func (p *Pool) open(name string) *account {
	acc := p.find(name)
	if acc == nil && IsImplicit(name) {
		p.accounts = append(p.accounts, account{name: name, total: One, free: One})
		acc = &p.accounts[len(p.accounts)-1]
	}
	return acc
}
