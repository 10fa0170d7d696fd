//! Pairs the items of two lists so that as many values as possible agree.

/// The most items of a list that are paired, because the time grows with the cube of their number.
pub(super) const MOST_ITEMS: usize = 500;

/// For each of the `rows`, its column in an assignment of the greatest total weight. As many as possible get one.
pub(super) fn best_pairing(rows: usize, columns: usize, weight: impl Fn(usize, usize) -> i64) -> Vec<Option<usize>> {
    let (short, long) = (rows.min(columns), rows.max(columns));
    let is_turned = rows > columns;
    let cost = |few: usize, many: usize| -if is_turned { weight(many, few) } else { weight(few, many) };
    let costs: Vec<Vec<_>> = (0..short).map(|few| (0..long).map(|many| cost(few, many)).collect()).collect();
    let owners = hungarian(&costs, long);
    if is_turned {
        return owners;
    }
    let mut pairing = vec![None; rows];
    for (column, row) in owners.into_iter().enumerate() {
        row.into_iter().for_each(|row| pairing[row] = Some(column));
    }
    pairing
}

/// The Hungarian method, for no more rows than columns. Gives each column's row in the cheapest assignment.
fn hungarian(costs: &[Vec<i64>], columns: usize) -> Vec<Option<usize>> {
    // Each augmenting path starts from one more column, which holds the row that is being added.
    let start = columns;
    let mut owners: Vec<Option<usize>> = vec![None; columns + 1];
    let (mut row_potentials, mut column_potentials) = (vec![0; costs.len()], vec![0; columns + 1]);
    for added in 0..costs.len() {
        owners[start] = Some(added);
        let (mut slack, mut previous) = (vec![i64::MAX; columns + 1], vec![start; columns + 1]);
        let (mut is_visited, mut current) = (vec![false; columns + 1], start);
        while let Some(row) = owners[current] {
            is_visited[current] = true;
            let (mut step, mut next) = (i64::MAX, start);
            for column in (0..columns).filter(|column| !is_visited[*column]) {
                let reduced = costs[row][column] - row_potentials[row] - column_potentials[column];
                if reduced < slack[column] {
                    (slack[column], previous[column]) = (reduced, current);
                }
                // Among equals a free column ends the search soonest, and keeps items that share nothing in order.
                if slack[column] < step || slack[column] == step && owners[next].is_some() && owners[column].is_none() {
                    (step, next) = (slack[column], column);
                }
            }
            for column in 0..=columns {
                match owners[column].filter(|_| is_visited[column]) {
                    Some(owner) => {
                        row_potentials[owner] += step;
                        column_potentials[column] -= step;
                    }
                    None => slack[column] -= step,
                }
            }
            current = next;
        }
        while current != start {
            owners[current] = owners[previous[current]];
            current = previous[current];
        }
    }
    owners.truncate(columns);
    owners
}
