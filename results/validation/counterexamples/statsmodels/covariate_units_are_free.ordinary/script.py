import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['x'] = [float(c or 'nan') for c in file['x']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['f'] = pd.Categorical([c or None for c in file['f']]).set_categories(['8', '9', '10', '11'])

model = smf.mixedlm('y ~ 0 + f', d, groups='g', re_formula='0 + x')
fit = model.fit(reml=False)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -8.476485634, from 52 rows
#   f8: 1.438374, SE 0.07432461
#   f9: -0.7301996, SE 0.08057997
#   f10: -0.929167, SE 0.07437241
#   f11: -0.4951409, SE 0.07679686
#   covariance of x in g: 0.002945004
#   residual variance: 0.06952547
