import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['x'] = [float(c or 'nan') for c in file['x']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['f'] = pd.Categorical([c or None for c in file['f']]).set_categories(['a', 'b', 'c'])

model = smf.mixedlm('y ~ 1 + f + x', d, groups='g', re_formula='1 + x')
fit = model.fit(reml=True)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -9.940170397, from 16 rows
#   (Intercept): -2.012247, SE 1.32191
#   fb: -0.03469812, SE 0.2219886
#   fc: 0.7343083, SE 0.2366994
#   x: 0.100613, SE 0.1327927
#   covariance of (Intercept), x in g: 5.631677 -0.5671671 -0.5671671 0.05779568
#   residual variance: 0.0671951
