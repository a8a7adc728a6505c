"""Reference versions of the path methods. A visit is a list of `View`s, and a path is a list of indices."""

from collections import namedtuple
from math import inf

View = namedtuple("View", "time page referrer", defaults=[None])


def can_lead_to(visit, links, stay, j, i):
    return j < i and (visit[j].page, visit[i].page) in links and visit[i].time - visit[j].time < stay


def find_referrer_parents(visit):
    return [
        max((j for j in range(i) if visit[j].page == view.referrer), default=None)
        for i, view in enumerate(visit)
    ]


def list_root_to_leaf_paths(parents):
    def build_path(view):
        return [] if view is None else [*build_path(parents[view]), view]

    return [build_path(view) for view in range(len(parents)) if view not in parents]


def list_navigation_paths(visit, links):
    paths = [[]]
    for i, view in enumerate(visit):
        path = paths[-1]
        linking_indices = [index for index, j in enumerate(path) if (visit[j].page, view.page) in links]
        if linking_indices:
            path += [*reversed(path[linking_indices[-1] : -1]), i]
        else:
            paths.append([i])
    return paths[1:]


def list_smart_sra_paths(visit, links, stay):
    remaining, paths = list(range(len(visit))), []
    while remaining:
        taken = [i for i in remaining if not any(can_lead_to(visit, links, stay, j, i) for j in remaining)]
        remaining = [i for i in remaining if i not in taken]
        if paths:
            extended_paths = [
                [*path, i] for i in taken for path in paths if can_lead_to(visit, links, stay, path[-1], i)
            ]
            paths = extended_paths + [
                path for path in paths if path not in [new[:-1] for new in extended_paths]
            ]
        else:
            paths = [[i] for i in taken]
    return paths


def list_complete_sra_paths(visit, links, stay, gap=inf, nodes=None, skipped=None, waited=inf, extend="all"):
    """`nodes` and `skipped` are functions from the lengths of the visit and the sequence to a limit."""

    def can_extend(sequence, i):
        steps = list(zip(sequence, [*sequence[1:], i], strict=True))
        sizes = len(visit), len(sequence)
        return (
            can_lead_to(visit, links, stay, sequence[-1], i)
            and visit[i].time - visit[sequence[-1]].time < gap
            and (nodes is None or i - sequence[-1] < nodes(*sizes))
            and (skipped is None or sum(b - a - 1 for a, b in steps) < skipped(*sizes))
            and sum(visit[b].time - visit[a].time for a, b in steps if b - a > 1) < waited
        )

    sequences, extended = [], set()
    for i in range(len(visit)):
        extensible = [sequence for sequence in sequences if can_extend(sequence, i)]
        if extend == "newest":
            extensible = extensible[-1:]
        extended.update(extensible)
        sequences += [(*sequence, i) for sequence in extensible] or [(i,)]
    return [list(sequence) for sequence in sequences if sequence not in extended]
