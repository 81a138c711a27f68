package protocol

// Mirror keeps in a worker's directory the transfers of a kando that runs in another container.
type Mirror struct {
	Dir     Dir
	updates []func(Transfer) error
}

// Update stores the transfers. It takes all of them each time, in the order they began.
func (m *Mirror) Update(transfers []Transfer) error {
	for i, transfer := range transfers {
		if i < len(m.updates) {
			if err := m.updates[i](transfer); err != nil {
				return err
			}
			continue
		}
		update, err := m.Dir.BeginTransfer(transfer)
		if err != nil {
			return err
		}
		m.updates = append(m.updates, update)
	}
	return nil
}
