//! Orders things by what they depend on, with no recursion: a chain may be as long as the file.

/// An edge that closes a cycle: the node it leaves, and its position among that node's edges.
pub(crate) type BackEdge = (usize, usize);

/// Every node after those that it points to, and the edges that had to be ignored for that.
pub(crate) fn dependency_order<T>(edges: &[Vec<(usize, T)>]) -> (Vec<usize>, Vec<BackEdge>) {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        New,
        Open,
        Done,
    }
    let mut states = vec![State::New; edges.len()];
    let mut order = Vec::with_capacity(edges.len());
    let mut back_edges = Vec::new();
    let mut stack = Vec::new();
    for root in 0..edges.len() {
        if states[root] == State::New {
            stack.push((root, 0));
        }
        while let Some((node, position)) = stack.pop() {
            states[node] = State::Open;
            let Some((next, _)) = edges[node].get(position) else {
                states[node] = State::Done;
                order.push(node);
                continue;
            };
            stack.push((node, position + 1));
            match states[*next] {
                State::New => stack.push((*next, 0)),
                State::Open => back_edges.push((node, position)),
                State::Done => {}
            }
        }
    }
    (order, back_edges)
}
