"""PMML 4.4: an AssociationModel.

The standard wants all the itemsets before all the rules, so the rules are read twice. Item k has
the id k + 1, and so has the itemset of that item alone. Each antecedent is a further itemset.
"""

from collections.abc import Iterator

from .. import __version__
from .lines import Document, ExtraColumn, Items, Line, Piece, RulePart, StandardMeasure
from .listing import Listing
from .plain import named_pieces, number_columns
from .quoting import PMML_NAMESPACE, xml_attribute

_HEAD = """\
<?xml version="1.0" encoding="UTF-8"?>
<PMML xmlns="{namespace}" version="4.4">
<Header description="Association rules"><Application name="RuleVault" version="{version}"/></Header>
<DataDictionary numberOfFields="2">
<DataField name="transaction" optype="categorical" dataType="string"/>
<DataField name="item" optype="categorical" dataType="string"/>
</DataDictionary>
<AssociationModel functionName="associationRules" numberOfTransactions="{rows}" \
minimumSupport="{support}" minimumConfidence="{confidence}" \
numberOfItems="{items}" numberOfItemsets="{itemsets}" numberOfRules="{rules}">
<MiningSchema>
<MiningField name="transaction" usageType="group"/>
<MiningField name="item" usageType="active"/>
</MiningSchema>
"""


def association_model(listing: Listing) -> Document:
    stored, rules = listing.stored, listing.stream.rules
    items, total = listing.items, stored.rows.total
    yield _HEAD.format(
        namespace=PMML_NAMESPACE,
        version=__version__,
        rows=total,
        support=min(stored.goal.min_count / total, 1.0),
        confidence=float(stored.goal.min_confidence),
        items=len(items),
        itemsets=len(items) + rules,
        rules=rules,
    )
    for item, label in zip(items, listing.labels(), strict=True):
        yield f'<Item id="{item + 1}" value={xml_attribute(label)}/>\n'
    for item in items:
        yield f'<Itemset id="{item + 1}">{_reference(item)}</Itemset>\n'
    number, first = ExtraColumn(len(listing.columns), int), len(stored.rows.item_counts) + 1
    antecedent = Items(RulePart.ANTECEDENT, _reference)
    yield Line(['<Itemset id="', number, '">', antecedent, "</Itemset>\n"], numbered_from=first)
    yield Line(
        [*_rule(listing, number, Items(RulePart.CONSEQUENT, lambda item: str(item + 1)))],
        not_finite=("INF", "-INF", "NaN"),
        numbered_from=first,
    )
    yield "</AssociationModel>\n</PMML>\n"


def _reference(item: int) -> str:
    return f'<ItemRef itemRef="{item + 1}"/>'


def _rule(listing: Listing, antecedent: Piece, consequent: Piece) -> Iterator[Piece]:
    """The numbers for which the standard has no attribute are extensions."""
    standard = (StandardMeasure.SUPPORT, StandardMeasure.CONFIDENCE, StandardMeasure.LIFT)
    columns = number_columns(listing)
    yield from ('<AssociationRule antecedent="', antecedent, '" consequent="', consequent, '"')
    yield from named_pieces([each for each in columns if each[1] in standard], ' {}="', '"')
    yield ">"
    others = [each for each in columns if each[1] not in standard]
    yield from named_pieces(others, '<Extension name="{}" value="', '"/>')
    yield "</AssociationRule>\n"
