"""The search behind `discover`: a few rules, each of which adds to those before it.

For a table, each of the `rounds` has three steps. `beam` proposes rules on binned cells, trying
every short one. `refine` places their conditions on the raw values. `baseline` tests the best
against what the earlier findings predict, and `prior` corrects that test for every rule that it
could have been.
"""
