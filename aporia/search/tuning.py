"""The shares, counts and gains that steer the search. None decides a verdict: those are in `evidence/policy.py`.

A gain is what a task reports to the bandit, in evaluations' worth. A `_DIGITS` is a share of the precision's digits,
so that 0.5 stands for a move of 1e-8 of the range in f64, and of 2e-4 in f32.
"""

# The campaign
ROUNDS_FACTOR, ROUNDS_POWER = 7, 0.27  # rounds cost time, but a line search needs many: 40 at 640, 84 at 10,000
OPENING_POWER = 0.7  # half the budget to this power is spread evenly before any margin is followed
FEWEST_IN_BATCH = 8  # a smaller batch is all overhead; the baselines also report their progress this often
IDLE_ROUNDS = 24  # a domain of few points can run out before the budget does
MOST_FREE_STEPS = 1000  # of one task in one round, on points that have all been run before
WAVE, FEWEST_WAVES = 8, 40  # rounds of outside code are filled up to whole waves, so that no worker sits idle
WIDTH_BUDGET, WIDEST = 1200, 7  # a line search gets one more point a round for each 1,200 of budget
SMALL_BUDGET = 300  # under it, optional probes would starve the rest
EARLY, LATE = 1 / 3, 0.8  # shares of the rounds: regions are found before the first, and none is begun after the last
CLOSING_SHARE = 0.4  # of the budget, in which the families that settle cells go first
FRESH_LANES = 1 / 4  # new tasks get this share of a round, however busy the running ones are
COVERAGE_LANES = 1 / 5  # of a round, while other work is under way
USUAL_SAMPLES = 64  # a margin's usual size is the lower quartile of this many
KNOWN_VOLUME, KNOWN_FAILING = 0.002, 0.8  # a cell this large, of whose samples this share fail, has nothing to teach

# Coverage
COVERAGE_GAIN = 0.15  # little, but coverage is the only guard against the unforeseen
LANDMARK_SHARE, FIRST_LANDMARK_SHARE = 0.3, 0.6  # of its points; the larger while faces and corners are untried
SETTLED_SHARE, REDRAWS = 0.3, 8  # settled cells keep this share of their points, for a second cause to show in
GRID_SHARE, SMALLEST_GRID = 1 / 16, 32  # of the budget, for each stratified grid
FACE_SHARE, CORNER_SHARE = 1 / 8, 1 / 32  # of the budget, at the most
SPECIAL_ODDS = {"end": 3, "round": 2, "near end": 2, "near zero": 3}
END_DECADES, ZERO_DECADES = 16, 18  # how near a landmark comes to an end, or to zero: past the last digit
UNDERFLOW_CHANCE = 0.1  # that it goes on to the smallest floats
OPPOSITE_CHANCE = 0.25  # that inputs are made opposite rather than equal
EQUAL_CHANCE, UNLIKE_EQUAL_CHANCE = 0.8, 0.3  # for inputs with the same range, and for others
TYPED_CHANCE, TYPED_DIGITS = 0.2, (1, 2, 2, 3, 3, 4)  # that every input is a short decimal, as people type them
ARRAY_SHARE, SHAPED_CHANCE = 0.75, 0.5  # of the landmarks, if there are arrays; and that each array is given a shape
ARRAY_OPENING = 0.08  # of the budget goes on them at once
SMALL_POWERS = (1, 3, 11, 20)  # of a share down to the last digit: a small array may reach to where squares underflow
LONGEST_MULTIPLE = 4.0  # of one vector, that a parallel one may be
BESIDE_ZERO = 8  # inputs that are tried at the floats beside zero

# Sensitivity
STEP_SHARE, STEP_COST = 0.15, 8  # of the budget and of each round, for visits to steps; and the evaluations of one
STEP_GAIN = 6.0
SWEEP_SHARE = 1 / 100  # a sweep costs five evaluations for each input, so it needs a hundred left for each
ZERO_GAIN, DESCENT_GAIN = 8, 12  # for a margin's first try; later ones gain less
KINDS_PER_DOUBLING = 3  # a margin's second try ranks with the first try of one this many kinds further down
REPLAN_GROWTH = 1.7  # valleys are sought again when the spread samples have grown by this factor
VALLEY_SAMPLES, MOST_NEIGHBOURS = 400, 12  # every pair of samples is compared
CHOICE_DISTANCE = 10  # another choice is another formula, however near in the list
MAPPED_VOLUME = 0.01  # no descent starts in a failing cell that is smaller
DESCENT_STEPS, DESCENT_PATIENCE = 4, 4  # steps, before two more for each input; and rounds for each line
TOUCHING_UNITS = 64  # a margin within this many roundings of zero may cross it by rounding alone
RESTARTS, RESTART_DIGITS = 4, (0.62, 0.95)  # moves too small to change a touching margin's true value
LADDER_RUNGS, LADDER_TOP = 3, 2  # points for each unit of width, from 10^-2 of the range down to the last digit
ELITE = 12  # the lowest points of a margin, which are perturbed
PLACES = 16  # along each axis: a touching margin is perturbed in as many different places as can be
CALM_LANES = 1 / 6  # of a round go on perturbing once something has failed; before that, half
NOISE_DECADES = (0.7, 3.5)  # the size of a perturbation, in decades under the range
TOUCHING_DECADES = (4, 12)  # the same at a touching margin, as far as the precision goes
STRIDE = (0.3, 1.2)  # or it is this share of the difference of two low points, as in differential evolution
PERTURB_GAIN, FRUITLESS_GAIN = 0.3, 0.1
PERTURB_ODDS = {"touching": 12, "PASSES": 6, "RULE": 3, "CANCELLATION": 0, "PEAK": 0}  # other kinds have 1

# Descents and line searches
MOST_AXES = 32  # a descent moves no more inputs, and a staircase takes no more steps in a round
FULL_SLOPE_SHARE = 1 / 8  # of the budget left: the most that a slope by every input may cost, for the lowest point
STALLED = 0.02  # a step has stalled when it gains less than this, both of what is left and of what has been gained
GOOD_STEP = 1 / 4  # a step that leaves less than this of the height is not refined
ROUNDING_OVERSHOOT = 5.0  # the estimate is a bound, so the real error reaches the limit only some e-folds further on
SLOPE_DIGITS, CURVATURE_DIGITS = 0.5, 0.3  # finite differences that balance truncation against rounding
CURVATURE_SHARE, CURVATURE_PROBES = 1 / 40, 50  # of the budget, and in all: the most that one curvature may cost
CURVATURE_RETRY = 3  # steps after which curvature gets another chance
FLAT_CURVATURE = 1e-4  # of the largest: along the floor of a valley there is nothing to divide by
NEWTON_FACTORS = (1.05, 1 + 1e-5, 2)  # well past the rim of a well, just past it, and the middle of a round one
SHORTER, LONGER = (1 / 4, 1 / 32), 3  # the next lengths, when the best so far is the shortest or the longest
SLOW = 0.25  # a round that leaves more of the bracket, and of the guide's value, is backed up by blind cuts
FINEST_GAP = 1e-12  # of the first bracket: no tolerance asks for less
NEAR_ROOT, PAST_ROOT = 0.1, 1 / 4  # a root this near one end is also overshot, to close the bracket from both sides
HUGGING = 1 / 8  # an edge that stays within this share of one end is sought by decades
LINE_ROUNDS = 1 / 3  # of the rounds, for closing in on one zero

# Boundary
SURVEY_GAIN, CARVE_GAIN, POLISH_GAIN = 30.0, 3.0, 2.0
CARVE_WORTH = 5  # carving gains in full on a cell of this many evaluations' share of its patch
FINEST_CARVED, INVISIBLE = 0.25, 2e-4  # a smaller share of a patch (the first, over the budget) is not worth a cut
FINEST_WITH_FORMULA = 2  # over the budget: a smaller share of the domain is left for the report to draw, if it can
FINELY_DRAWN_INPUTS = 3  # an edge in more inputs is drawn with few cuts
LOOK_PRIORITY = 3  # one look settles all of a cell, where a cut settles half
SURVEY_COST = 100  # of the budget, for each input of a patch; past that, the elements of arrays are left out
FLAT_POLISH, CURVED_POLISH = 0.3, 0.02  # priorities: a band says most on a flat face
POLISH_SHARE, POLISH_ROUNDS, FRAYED_ROUNDS = 1 / 30, 70, 4  # 70 halvings reach any float; a frayed edge is not worth it
LEVEL_AXIS = 0.03  # an axis that changes safety by less than this share of the steepest has no worst end
LEVEL_ERRORS = 3  # nor can one be relied on whose rise is under this many errors of the fit
WARNINGS = 3  # a quiet cell may rightly border many failing ones, across a flat face or a step of a count
SURVEYS_IN_A_ROW = 3  # a survey takes many rounds to cut out one patch, so a cell that holds more is carved
TOP_UP = 4  # a cell that lacks fewer samples gets them with its test
INSIDE_WIDTHS = 3  # a descent inside a cell gets one more step for each this many units of width
RECENT_WITNESSES, CENTRAL_WITNESSES = 6, 200  # the most that are compared, for the nearest and for the central one
FEW_WITNESSES = 8  # with fewer, the deepest is a better centre than the one nearest their mean
HEAD_START = 24  # a patch's first tasks are ranked by its own size, however small
FEW_PATCHES, PATCH_BUDGET = 4, 200  # more are no news; one more is kept apart for each 200 of budget
NEW_PATCH_PRIORITY = 3
CURVED_PADDING = 0.1  # of its width, on each curved side
DENTING_VOLUME = 0.1  # a cell over this share of a curved patch may be dented by it between its corners
CLOSE_TO_ZERO = 0.1  # of its usual size: a divisor or seam that changes this little across an edge is that edge
MANY_INPUTS = 3  # from this many, one tested corner does not clear a cell of a curved boundary
CLEARANCE = 2  # times its variation, by which a margin must then stay over zero: few samples reach a corner
VARIATION_SAMPLES = 8  # for each input, to tell how far a margin varies
THINNEST_SLAB = 0.2  # of a cell: a thinner slab is not worth a cell and the evaluation that tests it
ROOM_IN_RISE = 0.02  # left between a slab and the fitted boundary, beside one error of the fit
SPAN_WEIGHT = 0.1  # of a cell's width against the plane's rise, in choosing the axis to halve
CROSSED = 0.4  # the boundary surely crosses a cell whose centre is within this share of the rise from it
ZOOM_UNDER, ZOOM_REACH = 1 / 8, (1e-4, 0.4)  # a patch this much thinner than its cell is cut off near the end
CURVED_TOLERANCE = 1 / 4  # a curved face is only padded and halved, so its place need not be known well
FACE_ROUNDS = (3, 7)  # for one bracket, so that some are left for what follows
OFF_CENTRE, SECOND_LOOK_JITTER = 0.15, 0.05  # rays from this near the edge of a round patch measure only a corner
PLANE_RIDGE = 0.002  # pulls a plane towards its parent's where the samples leave a direction open
PLANE_SUPPORT = 5  # samples for each unknown of a plane
PLANE_CLIP, PLANE_REACH = 4.0, 1e3  # margins can span hundreds of decades, and so can distances in cell widths
FALLOFF, NEAR_WEIGHT = 3, 0.1  # a sample's weight falls with this power of its distance; over the second it is near
POOR_FIT = 0.2  # error against rise, over which a corner need not be the worst of a cell

# Uncertainty
PROOF_ADVANCE, PROOF_REWARD = 0.08, 0.22  # shares of the budget for proofs: on trust, and as the domain gets proved
HOLD_BACK = 0.25  # cuts are permanent, so the margins get this share of the rounds to find regions whole first
STEPS_PER_ROUND = 120  # an interval step costs tens of float steps, so long models are enclosed in fewer rounds
BUDGET_PER_BOX, MOST_BOXES = 32, 256  # boxes in a round of proving a claim; it costs as much for so many as for one
MOST_SLOPES = 24  # checks on slopes that are tried: each costs a run of its own
SMALL_OPEN_SHARE, OPEN_SAMPLES = 0.1, 0.01  # where a claim stays open in less of the domain, it gets this much budget
HOLE_VISITS, HOLE_SAMPLES = (0.6, 0.8), 0.05  # shares of the budget: when what would not prove is sampled, and how much
CONFINED_SHARE = 0.03  # of the domain: in less, one such visit makes more samples than coverage would with all the rest
OUTDONE = 4  # times the share that is not proved accurate: a patch in a larger box is better mapped by that proof
FULL_SLAB = 1 / 4  # of a slab across the domain: if more of it is not proved accurate, the failure in it is flat
LARGEST_IN_PATH = 4  # over the budget: a smaller share of the domain that such a failure runs through is left as it is
WIDESPREAD_SHARE = 0.1  # of the even samples: where more are inaccurate, further ones mostly show the same again
SWEPT_SHARE = 0.5  # of the budget left is then drawn at once for the quiet cells; the rest is for what that turns up
UNBLAMED_WEIGHT = 0.1  # a cell is cut across the input most to blame, or else its widest, which counts this much
CORNERED_DECAY, UNDECIDED_DECAY = 0.85, 0.4  # of a half's priority, when its sibling proved and when it did not
SMALLEST_PART_EXCLUDED = 1 / 256  # of the domain: a smaller cell is not cut along the edge of an `assume`
SAMPLING_TRIES = 7  # samples that are excluded or unjudged do not help, so a cell is given up on in the end
PROOF_GAIN, SAMPLE_GAIN = 0.3, 0.7

# Contradiction
AUDITS = (0.1, 0.4, 0.65)  # shares of the rounds after which results are audited for anomalies
AUDIT_GAIN, EDGE_GAIN, HUNT_GAIN = 4.0, 8.0, 30
BRIEF_RUN = 1000  # steps: under it, scales are fitted even when nothing is loud
PEAK_HEIGHT = 100  # times its median size: a value that is worth measuring
CALIBRATION_WIDTHS = 3  # the most sets of points that scales are fitted to
REMEASURE_SHARE = 1 / 6  # of the budget left, in points; each costs about two
INNER_EDGES = 4  # causes whose own edge is sought; one fault often breaks many rules at once
LAST_HUNT, HUNT_BUDGET = 0.7, 300  # a later hunt could not end; each relation gets one for each 300 of budget
SCAN, SCAN_JITTER = 8, 0.4  # steps along a line, uneven so that they do not keep time with a sawtooth
FADED = 1 / 20  # a kink's departure from its neighbours shrinks with the interval, and a jump's does not
LONG_COUNT = 200  # along a count with more values, the next one is a neighbour
ON_STEP, FEWEST_STEPS = 0.02, 3  # a fault repeats if its witnesses lie this near steps, or alike within this many
ALIKE_IN_STEP = 0.6  # alike: their places within a step, taken as directions, have a mean of this length
STEP_REACH = 8  # a cell's samples show how far a value goes in it, to within this many times their spread per sample
SCATTER_BUDGET = 200  # under it, scatter is not tested for
RETESTS, PASSING_RETESTS, RETEST_DIGITS = 6, 2, 0.45  # a cause is scattered if this many neighbours of witnesses pass
SURPRISES, SURPRISE_SHARE = 3, 0.015  # or if it fails at this many, and this share, of the spot checks
SPOT_CHECKS, SPOT_CHECK_SHARE = (0.3, 0.45, 0.6, 0.75), 0.01  # when they are made, and the budget that each takes
FRAYED_SPOT_CHECK = 0.15  # the first comes sooner if all lanes go on carving an inaccuracy, whose edge may be dust
SLOPE_SHARE, SLOPE_SAMPLES = 1 / 20, 300  # continuation keeps to the first samples, so that a cleared cell stays so
LEVEL_SLOPE = 0.1  # a rise under this share of the steepest is within the error of that fit
SLOPE_SAFETY = 2.0  # and the others may be this much steeper than they were fitted
ON_ZERO, MOSTLY = 1e-3, 0.8  # a cause lies on a margin's zero when, at most witnesses, the margin is this small
MOST_CONTINUED = 8  # causes, and margins
CONTINUATION_PAUSE = 1 / 6  # of the rounds, after finding nothing to do
