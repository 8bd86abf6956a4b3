package sudo

// identity is whom a process is told that it is. The zero value is root. It has one group, which stands for the real,
// the effective and the saved one.
type identity struct {
	real, effective, group uint32
	// dropped says that the saved user is the effective one, and no longer root.
	dropped bool
}

// An identity is kept as the process's soft limit on resident memory, which Linux ignores. A child inherits that,
// and the tracer of another sudo can read it, as it must when a client meets a server.
const (
	idBits = 20
	// ownID stands for an id that doesn't fit, which only that of the sandbox's user may be.
	ownID      = 1<<idBits - 1
	droppedBit = 1 << (3 * idBits)
	limitTag   = 2 * droppedBit
)

// unchanged is -1 as an argument of chown, setresuid and their kin.
const unchanged = 1<<32 - 1

func identityOf(owner Owner) identity {
	return identity{owner.UID, owner.UID, owner.GID, owner.UID != 0}
}

func (id identity) owner() Owner { return Owner{id.effective, id.group} }

func (id identity) limit() uint64 {
	limit := uint64(limitTag)
	for i, part := range []uint32{id.real, id.effective, id.group} {
		limit |= uint64(min(part, ownID)) << (i * idBits)
	}
	if id.dropped {
		limit |= droppedBit
	}
	return limit
}

// identityIn reports false for the limit of a process that pretends nothing.
func identityIn(limit uint64, self Owner) (identity, bool) {
	if limit/limitTag != 1 {
		return identity{}, false
	}
	part := func(i int, own uint32) uint32 {
		if id := uint32(limit >> (i * idBits) & ownID); id != ownID {
			return id
		}
		return own
	}
	return identity{part(0, self.UID), part(1, self.UID), part(2, self.GID), limit&droppedBit != 0}, true
}

func (id identity) saved() uint32 {
	if id.dropped {
		return id.effective
	}
	return 0
}

// withUsers is setresuid. Some programs check that they can't get root back, so that is refused as usual.
func (id identity) withUsers(realID, effective, saved uint32) (_ identity, allowed bool) {
	for _, wanted := range []uint32{realID, effective, saved} {
		held := wanted == unchanged || wanted == id.real || wanted == id.effective || wanted == id.saved()
		if !held && id.effective != 0 {
			return id, false
		}
	}
	id.dropped = orElse(saved, id.saved()) != 0
	id.real, id.effective = orElse(realID, id.real), orElse(effective, id.effective)
	return id, true
}

// withGroup lets a process change its group for as long as it could become root.
func (id identity) withGroup(group uint32) (_ identity, allowed bool) {
	group = orElse(group, id.group)
	if group != id.group && id.real != 0 && id.saved() != 0 {
		return id, false
	}
	id.group = group
	return id, true
}

func orElse(given, otherwise uint32) uint32 {
	if given == unchanged {
		return otherwise
	}
	return given
}
